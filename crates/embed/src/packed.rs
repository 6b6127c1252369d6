//! Vectors at a quarter of their size: a little-endian `f32` scale, then one signed byte for each
//! dimension. All zeros is a vector that resembles nothing.

use fearless_simd::{Level, dispatch};

const SCALE_BYTES: usize = size_of::<f32>();

pub fn size_bytes(dimensions: usize) -> usize {
    SCALE_BYTES + dimensions
}

/// Keeps the direction, and makes the length 1.
pub fn pack(vector: &[f32]) -> Vec<u8> {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, it| largest.max(it.abs()));
    let steps = || vector.iter().map(|it| (it / largest * 127.0).round() as i8);
    let length = steps().map(|it| f32::from(it).powi(2)).sum::<f32>().sqrt();
    let scale = if length > 0.0 { length.recip() } else { 0.0 };
    scale.to_le_bytes().into_iter().chain(steps().map(i8::cast_unsigned)).collect()
}

#[inline(always)]
pub fn cosine(left: &[u8], right: &[u8]) -> f32 {
    let (Some((left_scale, left)), Some((right_scale, right))) =
        (left.split_first_chunk(), right.split_first_chunk())
    else {
        return 0.0;
    };
    let product = |(a, b): (&u8, &u8)| i32::from(a.cast_signed()) * i32::from(b.cast_signed());
    let sum = left.iter().zip(right).map(product).fold(0, i32::wrapping_add);
    sum as f32 * f32::from_le_bytes(*left_scale) * f32::from_le_bytes(*right_scale)
}

/// The cosine of `one` with each of `many`, which lie end to end.
pub fn cosines(one: &[u8], many: &[u8]) -> Vec<f32> {
    let mut cosines = vec![0.0; many.len() / one.len()];
    dispatch!(Level::new(), _ => {
        for (found, other) in cosines.iter_mut().zip(many.chunks_exact(one.len())) {
            *found = cosine(one, other);
        }
    });
    cosines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn packing_keeps_the_angle(pairs in prop::collection::vec((-1f32..1., -1f32..1.), 384)) {
            let (left, noise): (Vec<f32>, Vec<f32>) = pairs.into_iter().unzip();
            let right: Vec<f32> = left.iter().zip(noise).map(|(a, b)| 9.0 * (a + b)).collect();
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let exact = dot(&left, &right) / (dot(&left, &left) * dot(&right, &right)).sqrt();
            let found = cosines(&pack(&left), &[pack(&right), pack(&[0.0; 384])].concat());
            prop_assert!((found[0] - exact).abs() < 0.002);
            prop_assert_eq!(found[1], 0.0);
        }
    }
}
