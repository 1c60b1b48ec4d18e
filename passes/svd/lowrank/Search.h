// What the steps of the search for leading triplets share.
#ifndef GEMS_PASSES_SVD_LOWRANK_SEARCH_H
#define GEMS_PASSES_SVD_LOWRANK_SEARCH_H

#include "passes/svd/Stages.h"

namespace gems {

/// Where a matrix stands. A settled one awaits its certificate.
enum Progress : uint8_t { Iterating, Settled, SettledAtGap, Certified, Failed };

/// Independent pseudo-random matrices.
enum class Stream : uint8_t { Start, Noise, Probes };

struct Search {
  /// The vectors that are iterated to find `rank` triplets.
  static Value getWidth(Value rank);

  /// Builds the scaled copy.
  Search(const TallSvd &svd, const Scaling &scaling, const Array &progress);

  Array reserveBlock(Value rows, Value columns) const {
    return Array::reserve(a.element, {batch, rows, columns});
  }
  /// Y = A · X, and X = Aᴴ · Y.
  void apply(const Array &x, const Array &y) const;
  void applyAdjoint(const Array &y, const Array &x) const;
  /// For products with A or of its size.
  Matmul getProduct() const;

  // In a gems.parallel, and in f64.

  bool isWide() const { return a.element == getWideType(a.element); }
  Value has(Value matrix, Progress state) const {
    return eq(progress({matrix}), int{state});
  }
  /// Half of the accuracy bound. The other half is left to rounding errors.
  Value getHalfBound() const;
  /// The error that is allowed, from the first value and that after the rank.
  Value getSlack(Value first, Value next) const;
  /// An element of a matrix of n rows, with parts that are uniform within ±1.
  Number draw(Stream stream, Value row, Value column) const;

  const Value batch, m, n, rank, width, tolerance;
  /// Its largest parts are near 1.
  const Array a;
  const Array progress;
};

/// Builds `body` for up to `most` rounds. It gets the round, and a function to
/// call in a gems.parallel wherever a matrix needs another.
using AskForMore = llvm::function_ref<void()>;
void repeat(int most, llvm::function_ref<void(Value, AskForMore)> body);

/// Leaves every matrix settled or failed, with an n×width basis in which its
/// leading right vectors should lie. That is nearly always orthonormal.
void iterate(const Search &search, const Array &basis);

/// The best triplets within such a basis: A · V = U · diag(S).
struct RitzTriplets {
  Array u, s, v;
};

/// Marks those settled matrices as certified whose leading triplets are within
/// the slack. It overwrites the scaled copy.
void certify(const Search &search, const RitzTriplets &ritz);

/// What the certificate allows a squared residual at a gap after the value
/// `last`.
Value getRoomAtGap(Value last, Value next, Value slack);

} // namespace gems

#endif
