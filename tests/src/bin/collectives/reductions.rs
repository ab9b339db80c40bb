use std::marker::PhantomData;

use mpi::{
    ffi,
    topology::{Color, SimpleCommunicator},
    traits::{AsRaw, Communicator},
};
use mpiscope::{prelude::*, reduction::Operation};

use crate::census::{OPS_MADE, count};

/// Decimal digits, joined in rank order. It has padding, and needs 16-byte alignment.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Digits {
    length: u8,
    value: u128,
}

mpiscope::impl_wire!(Digits { length: u8, value: u128 });

impl Reduction for Digits {
    type Value = Self;
    const COMMUTES: bool = false;

    fn combine(left: Self, right: Self) -> Self {
        let value = left.value * 10_u128.pow(right.length.into()) + right.value;
        Self { length: left.length + right.length, value }
    }
}

fn digit(comm: Comm) -> Digits {
    Digits { length: 1, value: u128::from(comm.rank()) + 1 }
}

/// `12345` for five ranks.
fn digits_up_to(last: u32) -> Digits {
    let value = (1..=last).fold(0, |value, digit| 10 * value + u128::from(digit));
    Digits { length: last as u8, value }
}

pub fn all(world: &SimpleCommunicator) {
    {
        let _counted = scope!("counted");
        world.as_comm().barrier();
        world.as_comm().sum([0.0_f64; 3]);
    }
    shipped(world.as_comm());
    let made = count(&OPS_MADE);

    let reversed =
        world.split_by_color_with_key(Color::with_value(world.rank() % 2), -world.rank());
    let ring = world.create_cartesian_communicator(&[world.size()], &[true], false).unwrap();
    for comm in [&reversed.unwrap() as &dyn Communicator, &ring] {
        assert_eq!(
            (comm.as_comm().rank(), comm.as_comm().size()),
            (comm.rank() as u32, comm.size() as u32)
        );
        shipped(comm.as_comm());
    }
    assert_eq!(count(&OPS_MADE), made, "each type's operation is made once");
    raw(world);
    derived(world);
    from_a_raw_handle(world);
}

fn shipped(comm: Comm) {
    let (rank, size) = (comm.rank(), comm.size());
    assert_eq!(comm.sum(rank + 1), size * (size + 1) / 2);
    assert_eq!(comm.max([f64::from(rank), -1.5]), [f64::from(size - 1), -1.5]);
    assert_eq!(comm.min(-i64::from(rank)), 1 - i64::from(size));
    assert_eq!(comm.sum(200_u8), (200 * size) as u8);
    assert!(comm.max(if rank == size / 2 { f32::NAN } else { 1.0 }).is_nan());

    let parity = WithRank { value: rank % 2, rank };
    assert_eq!(comm.all_reduce::<MinWithRank<u32>>(parity), WithRank { value: 0, rank: 0 });
    assert_eq!(comm.all_reduce::<MaxWithRank<u32>>(parity).rank, u32::from(size > 1));

    let moments = comm.all_reduce::<Moments>(Moments::of(1e9 + f64::from(rank)));
    let (mean, variance) = (moments.mean().unwrap(), moments.variance().unwrap());
    assert!((mean - 1e9 - f64::from(size - 1) / 2.0).abs() < 1e-6);
    assert!((variance - f64::from(size * size - 1) / 12.0).abs() < 1e-6);
    assert_eq!(comm.min([mean, variance]), comm.max([mean, variance]), "the same on all ranks");

    // Long enough for MPI to choose another algorithm, and to cut the buffer up.
    for length in [0, 1, 5000] {
        let mut values = vec![digit(comm); length];
        comm.all_reduce_each::<Digits>(&mut values);
        assert_eq!(values, vec![digits_up_to(size); length]);
    }
}

fn raw(world: &SimpleCommunicator) {
    let commutes = |operation: Operation| {
        let mut flag = -1;
        // SAFETY: the operation is live.
        unsafe { ffi::MPI_Op_commutative(operation.op, &mut flag) };
        flag != 0
    };
    let (digits, sum) = (Operation::of::<Digits>(), Operation::of::<Sum<u32>>());
    assert_eq!((commutes(digits), commutes(sum)), (false, true));

    let (mut own, mut prefix) = ([0; Digits::BYTES], [0; Digits::BYTES]);
    digit(world.as_comm()).write(&mut &mut own[..]);
    let (from, into) = (own.as_ptr().cast(), prefix.as_mut_ptr().cast());
    // SAFETY: each buffer holds one value.
    unsafe { ffi::MPI_Scan(from, into, 1, digits.datatype, digits.op, world.as_raw()) };
    assert_eq!(Digits::read(&mut &prefix[..]), digits_up_to(world.rank() as u32 + 1));
}

/// A unit that can't travel itself.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Metres {}

#[derive(Clone, Copy, Debug, PartialEq, Wire)]
struct Length<Unit>(u32, PhantomData<Unit>);

#[derive(Clone, Copy, Debug, PartialEq, Wire)]
#[repr(C, packed)]
struct Packed {
    is_last: bool,
    weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Wire)]
struct Tally<T, const N: usize>
where
    T: PartialEq,
{
    r#type: [T; N],
    packed: Packed,
    digits: Digits,
}

impl Reduction for Tally<Length<Metres>, 2> {
    type Value = Self;
    const COMMUTES: bool = false;

    fn combine(left: Self, right: Self) -> Self {
        Self {
            r#type: [0, 1].map(|at| Length(left.r#type[at].0 + right.r#type[at].0, PhantomData)),
            packed: Packed { weight: left.packed.weight + right.packed.weight, ..right.packed },
            digits: Digits::combine(left.digits, right.digits),
        }
    }
}

/// With the prelude's methods on rsmpi's own communicator.
fn derived(world: &SimpleCommunicator) {
    type Lengths = Tally<Length<Metres>, 2>;
    let (rank, size) = (world.rank() as u32, world.size() as u32);
    let tally = |lengths: [u32; 2], is_last, weight, digits| Lengths {
        r#type: lengths.map(|length| Length(length, PhantomData)),
        packed: Packed { is_last, weight },
        digits,
    };
    let own = tally([1, rank], rank == size - 1, 0.5, digit(world.as_comm()));
    let all = tally([size, size * (size - 1) / 2], true, 0.5 * f64::from(size), digits_up_to(size));
    assert_eq!((world.all_reduce::<Lengths>(own), Lengths::BYTES), (all, 2 * 4 + 9 + 17));

    let mut counts = [1, rank];
    world.all_reduce_each::<Max<u32>>(&mut counts);
    assert_eq!([world.sum(1), world.min(rank), world.max(rank)], [size, 0, size - 1]);
    // The methods of numbers and iterators that have the same names still work.
    assert_eq!(
        (counts.iter().sum::<u32>(), (&rank).max(&size), size.min(rank)),
        (size, &size, rank)
    );
}

fn from_a_raw_handle(world: &SimpleCommunicator) {
    let mut raw = world.as_raw();
    // SAFETY: the world is live, and its half is freed after the view's last use.
    unsafe {
        ffi::MPI_Comm_split(world.as_raw(), world.rank() % 2, 0, &mut raw);
        let half = Comm::from_raw(raw);
        assert_eq!(half.sum(1), (world.size() + 1 - world.rank() % 2) / 2);
        drop(scope!("on a raw handle", barrier = half));
        assert!(aggregate(&half).unwrap().is_none_or(|_| half.rank() == 0));
        assert_eq!(ffi::MPI_Comm_free(&mut raw), 0);
    }
}

struct CheckedSum;

impl Reduction for CheckedSum {
    type Value = u8;
    const COMMUTES: bool = true;

    fn combine(left: u8, right: u8) -> u8 {
        left.checked_add(right).expect("the sum fits")
    }
}

pub fn panicking(world: &SimpleCommunicator) {
    println!("survived with {}", world.as_comm().all_reduce::<CheckedSum>(200));
}
