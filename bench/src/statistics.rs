//! Order statistics, which a noisy run moves least.

use anyhow::Result;

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// The median of each column over the rounds. What is compared takes turns within a round, so that
/// a slow spell of the machine falls on all alike.
pub fn medians<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let rows = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|at| quantile(&rows.iter().map(|row| row[at]).collect::<Vec<_>>(), 0.5)))
}
