//! Each line compiles only while the standard library alone implements an operator for the type.

fn main() {
    let _profile = mpiscope::init();
    macro_rules! check_numbers {
        ($($number:ty),*) => {$(
            assert!(3 as $number == [1 as $number, 2 as $number].iter().sum());
            assert!((2 as $number) < [1 as $number, 2 as $number].iter().sum());
        )*};
    }
    check_numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
    assert!(false == Default::default());
    assert_eq!(Vec::<u8>::new(), []);
}
