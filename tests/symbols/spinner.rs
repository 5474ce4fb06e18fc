// Spends half a second of CPU time in a method.
extern "C" {
    fn clock() -> i64;
}

struct Counter(u64);

impl Counter {
    #[inline(never)]
    fn inner(&mut self) {
        for i in 0..1_000_000 {
            unsafe { std::ptr::write_volatile(&mut self.0, i) };
        }
    }
}

#[inline(never)]
fn outer(counter: &mut Counter) {
    while unsafe { clock() } < 500_000 {
        counter.inner();
    }
}

fn main() {
    let mut counter = Counter(0);
    outer(&mut counter);
    println!("{}", counter.0);
}
