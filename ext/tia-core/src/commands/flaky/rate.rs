//! How often a test fails.

const Z_95: f64 = 1.959_964;

/// Wilson's 95% score interval, which stays honest for few runs and for rates near 0 or 1.
pub fn interval(failures: usize, runs: usize) -> [f64; 2] {
    let (failures, runs, square) = (failures as f64, runs as f64, Z_95 * Z_95);
    let spread = Z_95 * (failures * (runs - failures) / runs + square / 4.0).sqrt();
    [-spread, spread].map(|offset| ((failures + square / 2.0 + offset) / (runs + square)).clamp(0.0, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_known_intervals() {
        let permille = |failures, runs| interval(failures, runs).map(|bound| (bound * 1000.0).round() as u32);
        assert_eq!(permille(0, 10), [0, 278]);
        assert_eq!(permille(3, 10), [108, 603]);
        assert_eq!(permille(10, 10), [722, 1000]);
    }
}
