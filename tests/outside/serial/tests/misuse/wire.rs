use mpiscope::reduction::Wire;

#[derive(Clone, Copy, Wire)]
enum Side {
    Left,
}

#[derive(Clone, Copy, Wire)]
#[wire(krate = mpiscope)]
struct Misspelt(u8);

#[derive(Clone, Copy, Wire)]
struct Named {
    count: u8,
    letter: char,
}

fn main() {}
