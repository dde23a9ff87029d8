//! Spearman's rank correlation. Ties share their mean rank, as in SciPy.

use itertools::Itertools;

/// The rows that have both values. Sorted once, they serve every resample.
pub(super) struct Spearman {
    /// Each row, with the place of each of its values among the distinct ones.
    rows: Vec<(usize, [usize; 2])>,
    distinct: [usize; 2],
}

impl Spearman {
    pub fn new(first: &[Option<f64>], second: &[Option<f64>]) -> Self {
        let pairs = first.iter().zip_eq(second).enumerate();
        // Equal scores can be rounded differently in their last bits, and are still a tie.
        let pairs = pairs.filter_map(|(row, (&a, &b))| Some((row, [a? as f32, b? as f32])));
        let pairs = pairs.collect_vec();
        let distinct = [0, 1].map(|side| {
            pairs.iter().map(|it| it.1[side]).sorted_by(f32::total_cmp).dedup().collect_vec()
        });
        let rows = pairs.iter().map(|&(row, values)| {
            (row, [0, 1].map(|side| distinct[side].partition_point(|&it| it < values[side])))
        });
        Self { rows: rows.collect(), distinct: distinct.each_ref().map(Vec::len) }
    }

    /// A row counts `weights[row]` times. It is undefined where either side has only one value.
    pub fn correlation(&self, weights: &[u32]) -> Option<f64> {
        let [(first, first_squares), (second, second_squares)] =
            [0, 1].map(|side| self.ranks(side, weights));
        let products =
            self.rows.iter().map(|&(row, [a, b])| f64::from(weights[row]) * first[a] * second[b]);
        let spread = (first_squares * second_squares).sqrt();
        (spread > 0.0).then(|| products.sum::<f64>() / spread)
    }

    /// The rank of each distinct value, less the mean rank, and the sum of their squares.
    fn ranks(&self, side: usize, weights: &[u32]) -> (Vec<f64>, f64) {
        let mut ties = vec![0.0; self.distinct[side]];
        self.rows.iter().for_each(|&(row, places)| ties[places[side]] += f64::from(weights[row]));
        let (mut below, mut squares) = (-ties.iter().sum::<f64>() / 2.0, 0.0);
        let ranks = ties.into_iter().map(|tied| {
            let rank = below + tied / 2.0;
            below += tied;
            squares += tied * rank * rank;
            rank
        });
        (ranks.collect(), squares)
    }
}
