//! Annotations on odd but legal syntax. Each runs once, and checks its own result.

#![forbid(unsafe_code)]
#![deny(warnings)]

use std::{
    error::Error,
    fmt::Display,
    num::ParseIntError,
    pin::pin,
    task::{Context, Poll, Waker},
};

use async_trait::async_trait;
use mpiscope::{instrument_mpi, region, scope};

struct Grid<T>(Vec<T>);

#[region]
impl<T: Copy> Grid<T> {
    const fn empty() -> Self {
        Self(Vec::new())
    }

    fn new(cells: &[T]) -> Self {
        Self(cells.to_vec())
    }

    fn first_mut(&mut self) -> &mut T {
        &mut self.0[0]
    }

    #[region("taken apart", bytes_out = self.0.len())]
    fn into_cells(self) -> Vec<T> {
        self.0
    }
}

struct Mesh;

impl Mesh {
    #[region]
    fn new() -> Self {
        Self
    }
}

trait Shape {
    #[region]
    fn corners(&self) -> u8 {
        4
    }
}

impl Shape for Mesh {}

#[region]
fn doubled<const N: usize>((values, _): ([u8; N], ())) -> impl Iterator<Item = u8> {
    #![allow(unused_parens)]
    values.into_iter().map(|value| (2 * value))
}

#[region]
fn parse(text: &str) -> Result<u8, ParseIntError> {
    let number = text.parse()?;
    drop(scope!("parsed"));
    Ok(number)
}

#[region]
fn unwinds() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

#[region]
async fn parse_later(text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
    Ok(Box::new(parse(text)?))
}

#[region]
async fn _serve() -> ! {
    loop {
        drop(scope!("grid ".to_owned() + "one"));
        std::future::pending::<()>().await;
    }
}

#[region]
async fn opaque(mut value: u8) -> Option<impl Display> {
    value += 1;
    Some(value)
}

#[region(bytes_in = text.len())]
fn by_hand(text: String) -> impl Future<Output = usize> {
    async move { nested(text.len()) }
}

#[region]
fn nested(value: usize) -> usize {
    value
}

#[async_trait]
trait Store {
    async fn load(&self, key: usize) -> usize;

    #[region]
    async fn load_default(&self) -> usize {
        self.load(7).await
    }
}

#[async_trait]
impl Store for Mesh {
    #[region]
    async fn load(&self, key: usize) -> usize {
        nested(key)
    }
}

#[instrument_mpi(MPI_Allreduce, bytes_in = 8, bytes_out = 8_u64)]
fn reduce(local: f64) -> f64 {
    local
}

#[instrument_mpi(Comm_split)]
fn split() {}

#[instrument_mpi(level = 2)]
fn hidden_level() {}

#[region(barrier = comm)]
fn phase(comm: &mpiscope::Comm) {}

macro_rules! named_by_macro {
    ($name:expr) => {
        let _guard = scope!($name);
    };
}

fn formatted(n: usize) {
    drop(scope!("level {}", n));
    drop(scope!("level {n}.{} {next:width$}", n == 2, next = n + 1, width = 2, level = 1));
    drop(scope!("level {level} as it stands", level = 1));
    drop(scope!("level {}", None::<u8>.expect("it is not evaluated"), level = 3));
}

fn finish<F: Future>(future: F) -> F::Output {
    let Poll::Ready(output) = pin!(future).poll(&mut Context::from_waker(Waker::noop())) else {
        unreachable!()
    };
    output
}

fn main() {
    if std::env::args().any(|argument| argument == "unbound") {
        let _ = mpiscope::init();
    }
    let _profile = mpiscope::init();
    assert!(Grid::<u8>::empty().0.is_empty());
    let mut grid = Grid::new(&[1, 2, 3]);
    *grid.first_mut() = 9;
    assert_eq!(grid.into_cells(), [9, 2, 3]);
    let mesh = Mesh::new();
    assert_eq!(mesh.corners(), 4);
    assert_eq!(doubled(([1, 2], ())).sum::<u8>(), 6);
    assert!(parse("x").is_err() && std::panic::catch_unwind(|| unwinds()).is_err());
    assert_eq!(finish(parse_later("5")).unwrap().to_string(), "5");
    assert_eq!(finish(opaque(1)).unwrap().to_string(), "2");
    assert_eq!((finish(by_hand("four".into())), finish(mesh.load_default())), (4, 7));
    assert_eq!(reduce(1.5), 1.5);
    split();
    hidden_level();
    phase(&mpiscope::Comm::world());
    formatted(2);
    named_by_macro!("from a macro");
    if std::env::args().any(|argument| argument == "exit") {
        std::process::exit(0);
    }
}
