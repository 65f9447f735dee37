//! Calls getppid 50 times through a trait, a generic function and an inlined one.

mod store {
    pub trait Flush {
        fn flush(&self) -> u32;
    }

    pub struct Journal;

    #[inline(always)]
    fn parent() -> u32 {
        std::os::unix::process::parent_id() / 2
    }

    impl Flush for Journal {
        #[inline(never)]
        fn flush(&self) -> u32 {
            parent() ^ 1 // the call in flush
        }
    }

    #[inline(never)]
    pub fn commit<T: Flush>(target: &T) -> u32 {
        target.flush() / 3
    }
}

fn main() {
    let mut mixed = 0;
    for _ in 0..50 {
        mixed ^= store::commit(&store::Journal);
    }
    println!("{}", mixed);
}
