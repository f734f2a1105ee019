// Vec, Box and statics.
use std::collections::hash_map::{DefaultHasher, HashMap};
use std::hash::BuildHasherDefault;
use std::ffi::{c_char, CStr};
use std::hint::black_box;

extern "C" {
    fn mark_loop(line: u32, end_line: u32);
    fn expect(begin: *const u8, size: i64, text: *const c_char);
    fn stop();
}

const BLOCK: i64 = -1;
static mut VISITS: u64 = 0;

struct Workspace {
    stride: u32,
    score: Vec<i32>,
}

#[inline(always)]
unsafe fn check<T>(begin: *const T, size: i64, text: &[u8]) {
    expect(begin.cast(), size, CStr::from_bytes_with_nul_unchecked(text).as_ptr());
}

#[inline(never)]
unsafe fn run(work: &mut Workspace) {
    let mut palette = vec![0f32; 48];
    let mut rows = vec![vec![1u64; 20]; 10];
    let mut seen: HashMap<u64, u64, BuildHasherDefault<DefaultHasher>> =
        (0..100).map(|key| (key, key)).collect();
    black_box((&mut palette, &mut rows, &mut seen));
    let line = line!() + 1;
    for _ in 0..black_box(3) {
        let digits = [0u8; 24];
        mark_loop(line, line + 12);
        check(black_box(&digits), 24, b"digits stack array local\0");
        check(&raw const VISITS, 8, b"VISITS global\0");
        check(palette.as_ptr(), BLOCK, b"palette heap array\0");
        check(rows[7].as_ptr(), BLOCK, b"rows heap array\0");
        check(&seen[&5], 0, b"seen heap.*\0");
        check(&work.stride, 4, b"work.stride heap\0");
        check(work.score.as_ptr(), BLOCK, b"work.score heap array\0");
        stop();
    }
}

fn main() {
    let mut boxed = Box::new(Workspace { stride: 3, score: vec![0; 100] });
    unsafe { run(black_box(&mut boxed)) };
}
