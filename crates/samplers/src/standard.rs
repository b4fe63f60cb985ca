//! The coordinates in which every method works, and the check that a design has full rank.

use nalgebra::{DMatrix, DVector};
use stickbreak_input::BadInput;
use stickbreak_numerics::linear::column;
use stickbreak_numerics::statistics::{mean, order_statistic};
use stickbreak_numerics::vector::{add_scaled, dot};

/// A column is collinear when less than this share of its spread is its own. R's `lm` uses the same.
const COLLINEAR: f64 = 1e-7;

/// Coordinates that are free of the covariates' units and of the response's origin.
pub struct Standard {
    /// Spans the design's columns, with x'x = n I.
    pub x: DMatrix<f64>,
    /// The response less `offset`.
    pub y: Vec<f64>,
    pub has_intercept: bool,
    /// The median response where there is an intercept, else zero.
    pub offset: f64,
    /// Takes standard coefficients to the user's, but for the offset. Upper triangular.
    pub to_user: DMatrix<f64>,
}

impl Standard {
    pub fn new(design: DMatrix<f64>, response: &[f64], names: &[String]) -> Result<Self, BadInput> {
        let has_intercept = has_intercept(&design);
        let (x, to_user) = orthonormalise(design, names)?;
        let offset = if has_intercept { order_statistic(response.to_vec(), 0.5) } else { 0.0 };
        Ok(Self { x, y: response.iter().map(|y| y - offset).collect(), has_intercept, offset, to_user })
    }

    /// Residuals smaller than this are rounding errors, as in a perfect fit.
    pub fn rounding(&self) -> f64 {
        // A median, so that one wild response cannot swamp the others.
        let sizes = self.y.iter().map(|y| y.abs()).filter(|&size| size > 0.0).collect();
        1e-9 * order_statistic(sizes, 0.5)
    }

    pub fn user_coefficients(&self, standard: &DVector<f64>) -> DVector<f64> {
        let mut user = &self.to_user * standard;
        user[0] += self.offset;
        user
    }

    pub fn standard_coefficients(&self, user: &[f64]) -> DVector<f64> {
        let mut standard = DVector::from_column_slice(user);
        standard[0] -= self.offset;
        self.to_user.solve_upper_triangular_mut(&mut standard);
        standard
    }
}

fn has_intercept(design: &DMatrix<f64>) -> bool {
    column(design, 0).iter().all(|&value| value == 1.0)
}

/// Modified Gram-Schmidt, which also finds the columns that are collinear.
pub fn orthonormalise(mut basis: DMatrix<f64>, names: &[String]) -> Result<(DMatrix<f64>, DMatrix<f64>), BadInput> {
    let ((rows, width), intercept) = (basis.shape(), has_intercept(&basis));
    let mut to_user = DMatrix::identity(width, width);
    let mut spreads = vec![0.0; width];
    let spread = |values: &[f64]| (dot(values, values) / rows as f64).sqrt();
    for index in 0..width {
        let (done, rest) = basis.as_mut_slice().split_at_mut(index * rows);
        let current = &mut rest[..rows];
        let mut recipe = to_user.column(index).into_owned();
        if intercept && index > 0 {
            let centre = mean(current);
            current.iter_mut().for_each(|value| *value -= centre);
            recipe[0] = -centre;
        }
        spreads[index] = spread(current);
        for (earlier, values) in done.chunks(rows).enumerate() {
            let share = dot(values, current) / rows as f64;
            add_scaled(current, -share, values);
            recipe.axpy(-share, &to_user.column(earlier), 1.0);
        }
        let own = spread(current);
        if own <= COLLINEAR * spreads[index] {
            let partners = (usize::from(intercept)..index)
                .filter(|&earlier| (recipe[earlier] * spreads[earlier]).abs() > 1e-5 * spreads[index]);
            return Err(collinear(&names[index], partners.map(|earlier| format!("`{}`", names[earlier])).collect()));
        }
        current.iter_mut().for_each(|value| *value /= own);
        to_user.set_column(index, &(recipe / own));
    }
    Ok((basis, to_user))
}

fn collinear(name: &str, partners: Vec<String>) -> BadInput {
    if partners.is_empty() {
        BadInput::new(format!("`{name}` is constant in the rows used")).help("drop it from the formula")
    } else {
        BadInput::new(format!("`{name}` is collinear with {}", partners.join(", ")))
            .help("drop one of them from the formula")
    }
}
