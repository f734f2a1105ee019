// Model-labelled loops over Rust ranges, slices and iterators.
#[inline(never)]
fn zip_add(a: &mut [f64], b: &[f64]) {
    for (x, y) in a.iter_mut().zip(b.iter()) { // expect: doall trip=40000
        *x = 0.5 * *x + y.sqrt();
    }
}
#[inline(never)]
fn rows(a: &mut [f64], n: usize) {
    for row in a.chunks_mut(n) { // expect: doall trip=200
        for j in 1..row.len() { // expect: serial trip=199
            row[j] = 0.5 * row[j - 1] + 0.25 * row[j] + 1.0;
        }
    }
}
#[inline(never)]
fn nested(m: &mut Vec<Vec<u64>>) {
    for i in 0..m.len() { // expect: doall trip=200
        for j in 0..m[i].len() {
            m[i][j] = m[i][j].wrapping_mul(31) % 1009 + i as u64;
        }
    }
}
#[inline(never)]
fn total(a: &[u32]) -> u64 {
    let mut s = 0u64;
    for &v in a { // expect: reduction trip=40000
        if v % 3 == 0 {
            s += v as u64;
        }
    }
    s
}
#[inline(never)]
fn hist(a: &[u32], h: &mut [u64]) {
    for &v in a { // expect: reduction trip=40000
        h[(v % 256) as usize] += 1;
    }
}
#[inline(never)]
fn incl(n: u64, out: &mut [u64]) {
    for i in 1..=n { // expect: doall trip=39999
        out[i as usize] = i * i % 977;
    }
}
#[inline(never)]
fn matmul(n: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..n { // expect: doall trip=100
        for j in 0..n { // expect: doall trip=100
            let mut s = 0.0;
            for k in 0..n { // expect: reduction trip=100
                s += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = s;
        }
    }
}
#[inline(never)]
fn step(a: &mut [f64]) {
    for i in (0..a.len()).step_by(2).rev() { // expect: doall trip=20000
        a[i] = (a[i] + 1.0).sqrt();
    }
}
#[inline(never)]
fn scratch(a: &[f64], out: &mut [f64]) {
    for i in 0..out.len() { // expect: doall trip=200
        let mut t: Vec<f64> = a[i * 200..(i + 1) * 200].to_vec();
        for j in 1..200 {
            t[j] += 0.5 * t[j - 1];
        }
        out[i] = t[199];
    }
}
#[inline(never)]
fn horner(a: &[f64], x: f64) -> f64 {
    let mut sum = 0.0;
    for coefficient in a.iter().rev() { // expect: serial trip=40000
        sum = sum * x + coefficient;
    }
    sum
}
#[inline(never)]
fn part_and_whole(a: &[f64], cut: usize) -> (f64, f64) {
    let (mut part, mut whole) = (0.0, 0.0);
    for i in 0..a.len() { // expect: carried
        whole += a[i].sqrt();
        if i == cut {
            part = whole;
        }
    }
    (part, whole)
}
#[inline(never)]
fn survivors(n: usize, a: &[u8], b: &mut [u8]) {
    for i in n..a.len() - n { // expect: doall
        let around = a[i - 1] + a[i + 1] + a[i - n] + a[i + n];
        b[i] = (around == 2 || around + a[i / 2] == 3) as u8;
    }
}
// std::hint has this only from Rust 1.66.
fn black_box<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}
extern "C" {
    fn clock() -> i64;
}
fn rep(mut f: impl FnMut()) {
    let scale: i64 = std::env::var("TIME_SCALE").map_or(1, |text| text.parse().unwrap());
    let end = unsafe { clock() } + 40_000 * scale;
    while unsafe { clock() } < end {
        f();
    }
}
fn main() {
    let n = black_box(200usize);
    let mut a = vec![1.0; n * n];
    let b = vec![2.0; n * n];
    let k: Vec<u32> = (0..n * n).map(|i| (i * 2654435761 >> 8) as u32).collect();
    let mut m = vec![vec![1u64; n]; n];
    let mut h = vec![0u64; black_box(256)];
    let mut o = vec![0u64; n * n];
    let mut c = vec![0.0; n * n];
    rep(|| zip_add(&mut a, &b));
    rep(|| rows(&mut a, n));
    rep(|| nested(&mut m));
    rep(|| {
        black_box(total(black_box(&k)));
    });
    rep(|| hist(&k, &mut h));
    rep(|| incl((n * n - 1) as u64, &mut o));
    rep(|| matmul(n / 2, &a, &b, &mut c));
    let alive: Vec<u8> = k.iter().map(|key| (key & 1) as u8).collect();
    let mut next = alive.clone();
    rep(|| {
        black_box(horner(black_box(&b), black_box(0.5)));
    });
    rep(|| survivors(n, &alive, black_box(&mut next)));
    rep(|| {
        black_box(part_and_whole(&b, black_box(n)));
    });
    rep(|| step(&mut a));
    rep(|| scratch(&a, &mut c[..n]));
    println!("{} {} {} {} {}", a[5], m[3][3], h[1], o[7], c[9]);
}
