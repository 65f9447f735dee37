// Threads contend for a Mutex and a RwLock, and one waits for work.
use std::sync::{Condvar, Mutex, RwLock};
use std::thread;
use std::time::Duration;

static INVENTORY: Mutex<u64> = Mutex::new(0);
static ROUTES: RwLock<u64> = RwLock::new(0);
static QUEUE: Mutex<u64> = Mutex::new(0);
static HAS_WORK: Condvar = Condvar::new();

#[inline(never)]
fn restock() {
    let mut count = INVENTORY.lock().unwrap();
    thread::sleep(Duration::from_millis(5));
    *count += 1;
}

#[inline(never)]
fn reroute() {
    let mut count = ROUTES.write().unwrap();
    thread::sleep(Duration::from_millis(5));
    *count += 1;
}

fn main() {
    thread::spawn(|| drop(HAS_WORK.wait_while(QUEUE.lock().unwrap(), |_| true)));
    let threads: Vec<_> = (0..6)
        .map(|i| {
            thread::spawn(move || {
                for _ in 0..10 {
                    if i % 2 == 0 {
                        restock()
                    } else {
                        reroute()
                    }
                    thread::sleep(Duration::from_millis(1));
                }
            })
        })
        .collect();
    for thread in threads {
        thread.join().unwrap();
        HAS_WORK.notify_one();
    }
}
