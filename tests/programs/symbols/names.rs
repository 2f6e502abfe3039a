mod shapes {
    #[inline(always)]
    fn side(value: &usize) -> usize {
        unsafe { std::ptr::read_volatile(value) * 7 }
    }

    #[inline(never)]
    pub fn area(value: &usize) -> usize {
        side(value) * side(value)
    }
}

fn main() {
    std::process::exit(shapes::area(&std::env::args().count()) as i32);
}
