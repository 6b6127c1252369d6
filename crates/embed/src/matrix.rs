//! Matrix products, where nearly all of a model's time goes.
//!
//! A general routine rearranges its right side on every call, which for a short query takes longer
//! than the product. A [`Matrix`] is arranged once.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

const PANEL_COLUMNS: usize = 32;
/// Twice as many sums are held in registers, and AVX2 has 16.
const TILE_ROWS: usize = 6;

#[derive(Clone)]
#[repr(align(64))]
struct PanelRow([f32; PANEL_COLUMNS]);

/// The right side of a product.
pub struct Matrix {
    depth: usize,
    columns: usize,
    panels: Vec<PanelRow>,
}

impl Matrix {
    /// `value` is given a row, below `depth`, and a column. Neither size may be zero.
    pub fn new(depth: usize, columns: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        let mut panels = Vec::with_capacity(depth * columns.div_ceil(PANEL_COLUMNS));
        for first in (0..columns).step_by(PANEL_COLUMNS) {
            panels.extend((0..depth).map(|row| {
                let padded = |it| if first + it < columns { value(row, first + it) } else { 0.0 };
                PanelRow(std::array::from_fn(padded))
            }));
        }
        Self { depth, columns, panels }
    }

    /// The product of these rows and this matrix, row by row. The end of a longer row is ignored.
    pub fn times<'a>(&self, rows: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
        let rows: Vec<&[f32]> = rows.collect();
        let mut product = vec![0.0; rows.len() * self.columns];
        dispatch!(Level::new(), simd => self.multiply(simd, &rows, &mut product));
        product
    }

    #[inline(always)]
    fn multiply<S: Simd>(&self, simd: S, rows: &[&[f32]], product: &mut [f32]) {
        let firsts = (0..self.columns).step_by(PANEL_COLUMNS);
        for (panel, first) in self.panels.chunks_exact(self.depth).zip(firsts) {
            let width = PANEL_COLUMNS.min(self.columns - first);
            let targets = product.chunks_mut(TILE_ROWS * self.columns);
            for (rows, target) in rows.chunks(TILE_ROWS).zip(targets) {
                let sums = tile(simd, rows, panel);
                for (target, sums) in target.chunks_exact_mut(self.columns).zip(&sums) {
                    target[first..first + width].copy_from_slice(&sums[..width]);
                }
            }
        }
    }
}

/// With fewer than [`TILE_ROWS`] rows, the last one is repeated.
#[inline(always)]
fn tile<S: Simd>(
    simd: S,
    rows: &[&[f32]],
    panel: &[PanelRow],
) -> [[f32; PANEL_COLUMNS]; TILE_ROWS] {
    let mut left = [&rows[0][..panel.len()]; TILE_ROWS];
    for (index, row) in left.iter_mut().enumerate() {
        *row = &rows[index.min(rows.len() - 1)][..panel.len()];
    }
    let (lanes, mut tile) = (S::f32s::LEN, [[0.0; PANEL_COLUMNS]; TILE_ROWS]);
    for half in 0..PANEL_COLUMNS / (2 * lanes) {
        let (low, high) = (2 * half * lanes, (2 * half + 1) * lanes);
        let mut sums = [[S::f32s::splat(simd, 0.0); 2]; TILE_ROWS];
        for (step, PanelRow(right)) in panel.iter().enumerate() {
            let right_low = S::f32s::from_slice(simd, &right[low..][..lanes]);
            let right_high = S::f32s::from_slice(simd, &right[high..][..lanes]);
            for row in 0..TILE_ROWS {
                let factor = S::f32s::splat(simd, left[row][step]);
                sums[row][0] = factor.mul_add(right_low, sums[row][0]);
                sums[row][1] = factor.mul_add(right_high, sums[row][1]);
            }
        }
        for row in 0..TILE_ROWS {
            sums[row][0].store_slice(&mut tile[row][low..][..lanes]);
            sums[row][1].store_slice(&mut tile[row][high..][..lanes]);
        }
    }
    tile
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_product_of_any_shape_is_the_plain_sum(
            rows in 0..15usize, depth in 1..40usize, columns in 1..70usize,
        ) {
            // Small whole numbers, so that no order of summing rounds.
            let right = |step: usize, column: usize| ((step * 7 + column * 3) % 11) as f32 - 5.0;
            let left: Vec<f32> = (0..rows * depth).map(|at| (at % 13) as f32).collect();
            let product = Matrix::new(depth, columns, right).times(left.chunks(depth));
            let plain = left.chunks(depth).flat_map(|row| {
                (0..columns)
                    .map(move |column| (0..depth).map(|it| row[it] * right(it, column)).sum())
            });
            prop_assert_eq!(product, plain.collect::<Vec<f32>>());
        }
    }
}
