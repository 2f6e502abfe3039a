// Two closures of one function, and two instances of one generic.
use std::hint::black_box;

macro_rules! spin {
    ($steps:expr) => {
        let mut step = 0u64;
        while step < $steps {
            step = black_box(step + 1);
        }
    };
}

#[inline(never)]
fn measure<T>() {
    spin!(30_000_000 * std::mem::size_of::<T>() as u64);
}

fn main() {
    let short = || {
        spin!(30_000_000);
    };
    let long = || {
        spin!(60_000_000);
    };
    black_box(&short as &dyn Fn())();
    black_box(&long as &dyn Fn())();
    measure::<u8>();
    measure::<u16>();
}
