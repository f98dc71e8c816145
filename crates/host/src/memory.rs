//! This process's memory. glibc keeps what a large listing once took, and a site has a worker for every user.

use std::{fs, time::Duration};

const GIVE_BACK_EVERY: Duration = Duration::from_secs(5);

/// Call it before any thread starts. Without it each thread for file calls gets a heap, whose top is never given back.
#[allow(unsafe_code)]
pub fn limit_heaps(most: usize) {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two numbers, and only changes a setting of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, most.try_into().unwrap_or(1));
    }
}

#[allow(unsafe_code)]
pub async fn keep_giving_back() {
    loop {
        tokio::time::sleep(GIVE_BACK_EVERY).await;
        #[cfg(target_env = "gnu")]
        // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

/// The proportional set size in bytes, which counts a shared page once among all who share it.
pub fn in_use() -> u64 {
    // Kernels before 4.14 have only the long form.
    let maps = fs::read("/proc/self/smaps_rollup").or_else(|_| fs::read("/proc/self/smaps")).unwrap_or_default();
    let kibibytes = |line: &str| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse::<u64>().ok();
    String::from_utf8_lossy(&maps).lines().filter_map(kibibytes).sum::<u64>() << 10
}
