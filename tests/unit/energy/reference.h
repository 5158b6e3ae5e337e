/* Plain linear algebra to check the estimator's against. It shares no code and no method with it.
 */
#pragma once

#include "base/memory.h"
#include "base/stats/random.h"
#include "unit/unit.h"

#define assert_within(value, expected, margin)                                                     \
    assert_between(value, (expected) - (margin), (expected) + (margin))

static inline double uniform(uint64_t *random, double low, double high)
{
    return low + (high - low) * random_unit(random);
}

/* Gauss-Jordan elimination, in place, of a positive definite matrix. Returns its log determinant.
 */
static inline double reference_invert(double *matrix, size_t size)
{
    double log_determinant = 0;
    for (size_t k = 0; k < size; k++) {
        double *pivot_row = matrix + k * size, pivot = pivot_row[k];
        log_determinant += log(pivot);
        pivot_row[k] = 1;
        for (size_t j = 0; j < size; j++)
            pivot_row[j] /= pivot;
        for (size_t i = 0; i < size; i++) {
            if (i == k)
                continue;
            double factor = matrix[i * size + k];
            matrix[i * size + k] = 0;
            for (size_t j = 0; j < size; j++)
                matrix[i * size + j] -= factor * pivot_row[j];
        }
    }
    return log_determinant;
}

/* A new matrix: left (rows x inner) times right (inner x columns). */
static inline double *reference_product(const double *left, const double *right, size_t rows,
                                        size_t inner, size_t columns)
{
    double *product = new_array(rows * columns, sizeof *product);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            for (size_t k = 0; k < inner; k++)
                product[i * columns + j] += left[i * inner + k] * right[k * columns + j];
    return product;
}

/* Adds one term of a least-squares problem, weight * (row . x - target)^2 / 2, to its normal
 * equations. */
static inline void reference_add_term(double *matrix, double *vector, size_t size,
                                      const double *row, double target, double weight)
{
    for (size_t i = 0; i < size; i++) {
        vector[i] += weight * row[i] * target;
        for (size_t j = 0; j < size; j++)
            matrix[i * size + j] += weight * row[i] * row[j];
    }
}

/* The Euclidean norm of the difference, over that of `expected`. */
static inline double relative_error(const double *values, const double *expected, size_t count)
{
    double error = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(values[i] - expected[i], 2);
        norm += pow(expected[i], 2);
    }
    return sqrt(error / norm);
}
