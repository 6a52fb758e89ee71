//! Dense products through the `gemm` crate, which picks its instructions at run time.
#![allow(unsafe_code)]

use crate::View;

/// A view, read as it is or transposed.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> From<View<'a>> for Operand<'a> {
    fn from(view: View<'a>) -> Self {
        Self {
            values: view.span(),
            shape: [view.rows(), view.width()],
            strides: [view.stride(), 1],
        }
    }
}

pub fn transposed(view: View) -> Operand {
    Operand { values: view.span(), shape: [view.width(), view.rows()], strides: [1, view.stride()] }
}

/// `out = a b`, on this thread.
pub fn multiply<'a>(a: impl Into<Operand<'a>>, b: impl Into<Operand<'a>>, out: &mut [f32]) {
    product(a.into(), b.into(), out, false);
}

/// `out += a b`, on this thread.
pub fn multiply_add<'a>(a: impl Into<Operand<'a>>, b: impl Into<Operand<'a>>, out: &mut [f32]) {
    product(a.into(), b.into(), out, true);
}

fn product(a: Operand, b: Operand, out: &mut [f32], add: bool) {
    let ([rows, inner], [b_rows, columns]) = (a.shape, b.shape);
    assert!(
        inner == b_rows && rows.checked_mul(columns) == Some(out.len()),
        "the shapes do not fit"
    );
    if inner == 0 || out.is_empty() {
        return if !add {
            out.fill(0.0)
        };
    }
    let [a_rows, a_columns] = a.strides.map(|stride| stride as isize);
    let [b_rows, b_columns] = b.strides.map(|stride| stride as isize);
    // SAFETY: a `View` has checked that its slice holds every element that its shape and stride
    // reach, `out` has exactly rows x columns values, and being `&mut` it overlaps neither input.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            inner,
            out.as_mut_ptr(),
            1,
            columns as isize,
            add,
            a.values.as_ptr(),
            a_columns,
            a_rows,
            b.values.as_ptr(),
            b_columns,
            b_rows,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}
