//! Eigenvectors of a symmetric 4 by 4 matrix, by Jacobi's rotations.
//!
//! nalgebra's routine loses many digits when two eigenvalues nearly coincide, as they do under
//! HKY, and then gives negative transition probabilities.

use nalgebra::{Matrix4, Vector4};

/// The eigenvalues, and the eigenvectors in columns.
pub fn symmetric_eigen(mut matrix: Matrix4<f64>) -> (Vector4<f64>, Matrix4<f64>) {
    const MOST_SWEEPS: usize = 30;
    let negligible = 1e-18 * matrix.amax();
    let mut vectors = Matrix4::identity();
    for _ in 0..MOST_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in [(0, 1), (2, 3), (0, 2), (1, 3), (0, 3), (1, 2)] {
            let off = matrix[(p, q)];
            if off.abs() <= negligible {
                continue;
            }
            is_diagonal = false;
            let half_gap = 0.5 * (matrix[(q, q)] - matrix[(p, p)]);
            let tangent = off / (half_gap + (half_gap * half_gap + off * off).sqrt().copysign(half_gap));
            let cosine = 1.0 / (1.0 + tangent * tangent).sqrt();
            let rotate = |a: f64, b: f64| (cosine * (a - tangent * b), cosine * (tangent * a + b));
            for k in 0..4 {
                (vectors[(k, p)], vectors[(k, q)]) = rotate(vectors[(k, p)], vectors[(k, q)]);
                if k != p && k != q {
                    (matrix[(k, p)], matrix[(k, q)]) = rotate(matrix[(k, p)], matrix[(k, q)]);
                    (matrix[(p, k)], matrix[(q, k)]) = (matrix[(k, p)], matrix[(k, q)]);
                }
            }
            matrix[(p, p)] -= tangent * off;
            matrix[(q, q)] += tangent * off;
            (matrix[(p, q)], matrix[(q, p)]) = (0.0, 0.0);
        }
        if is_diagonal {
            break;
        }
    }
    (matrix.diagonal(), vectors)
}
