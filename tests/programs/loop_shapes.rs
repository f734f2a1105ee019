// Loops whose branches lie in inlined code of the core library.

#[no_mangle]
pub fn shape_range(values: &mut [f64], count: usize) {
    for i in 1..count { // LOOP
        values[i] = values[i - 1] * 0.5 + 1.0;
    }
}

#[no_mangle]
pub fn shape_chunks(to: &mut [f32], from: &[f32], width: usize) {
    for (row, source) in to.chunks_mut(width).zip(from.chunks(width)) { // LOOP
        for (cell, value) in row.iter_mut().zip(source) { // LOOP
            *cell += value * 2.0;
        }
    }
}

#[no_mangle]
pub fn shape_sum(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum() // LOOP
}

#[no_mangle]
pub fn shape_open(mut value: u64) -> u64 {
    loop { // LOOP
        value = value.wrapping_mul(6364136223846793005) ^ 1;
        if value < 1000 {
            return value;
        }
    }
}
