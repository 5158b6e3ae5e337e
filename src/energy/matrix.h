/* Small dense matrices, row-major. A fit has at most a few hundred unknowns, which is too few to be
 * worth carrying LAPACK and a Fortran runtime in the tarball. */
#pragma once

#include <stddef.h>

/* Cholesky factorisation, into the lower triangle. Returns the log determinant. */
double matrix_factorise(double *matrix, size_t size);
/* Inverts a symmetric positive definite matrix in place. Returns the original's log determinant. */
double matrix_invert(double *matrix, size_t size);
/* Solves matrix * x = vector, into `vector`. Overwrites the matrix, and returns its log
 * determinant. */
double matrix_solve(double *matrix, double *vector, size_t size);
/* A new matrix: left (rows x inner) times right (inner x columns). */
double *matrix_product(const double *left, const double *right, size_t rows, size_t inner,
                       size_t columns);
/* A new matrix: outer * middle * outer', where outer is rows x inner. */
double *matrix_sandwich(const double *outer, const double *middle, size_t rows, size_t inner);
/* Adds rows' * rows to `sum` (size x size). */
void matrix_add_gram(double *sum, const double *rows, size_t row_count, size_t size);

double vector_dot(const double *a, const double *b, size_t size);
/* The value that `fraction` of the values lie below, or 0 if there are none. Sorts them. */
double vector_quantile(double *values, size_t count, double fraction);
/* The same for a fraction of 0.5, in linear time. Leaves the values in no particular order. */
double vector_median(double *values, size_t count);
