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
  static constexpr int leastWidth = 64;

  Search(const TallSvd &svd, const Scaling &scaling, const Array &progress);

  Array reserveBlock(Value rows, Value columns) const {
    return Array::reserve(a.element, {batch, rows, columns});
  }
  /// What is known of the block that A multiplies, as ThinProduct takes it.
  struct Input {
    Value most, factors = {}, areCoarse = {};
  };
  /// Y = A · X, and X = Aᴴ · Y, where A's largest parts are scaled to near 1.
  void apply(const Array &x, const Array &y, const Input &input) const;
  void applyAdjoint(const Array &y, const Array &x, const Input &input) const;
  /// For elements that are below 2.
  static Input getUnitInput();
  /// Whether products can be coarse.
  bool isReadInPlace() const { return a.element.isF32(); }

  /// Whether Gram matrices are summed in a wider type than A's.
  bool hasSpareBits() const { return a.element != getWorkType(a.element); }

  // In a gems.parallel, and in f64.

  Value has(Value matrix, Progress state) const {
    return eq(progress({matrix}), int{state});
  }
  /// Half of the accuracy bound. The other half is left to rounding errors.
  Value getHalfBound() const;
  /// The error that is allowed, from the first value and that after the rank.
  Value getSlack(Value first, Value next) const;
  /// An element of a matrix of up to m rows, with parts that are uniform within
  /// ±1.
  Number draw(Stream stream, Value row, Value column) const;

  const Value batch, m, n, rank, width, tolerance;
  /// In f32 the input, with the gain that scales it. Else a scaled copy.
  const Array a, gains;
  const Array progress;
};

/// multiplyInPieces, for a C that has too few tiles to fill the GPU.
void multiplyBlock(Matmul product, const Array &a, const Array &b,
                   const Array &c);

/// Calls `visit` in a gems.parallel, with a matrix, a column of XᴴX − shift ·
/// I, and the column's 1-norm. The largest of those bounds the spectral norm.
void measureGram(const Array &x, double shift,
                 llvm::function_ref<void(Value, Value, Value)> visit);

/// Builds `body` for up to `most` rounds. It gets the round, and a function to
/// call in a gems.parallel wherever a matrix needs another.
using AskForMore = llvm::function_ref<void()>;
void repeat(int most, llvm::function_ref<void(Value, AskForMore)> body);

/// Leaves every matrix settled or failed, with an n×width basis in which its
/// leading right vectors should lie. That of a settled one is orthonormal.
void iterate(const Search &search, const Array &basis);

/// The best triplets within such a basis: A · V = U · diag(S).
struct RitzTriplets {
  Array u, s, v;
};

/// Random vectors Ω for the certificate, and A · Ω if the host's i1 says so.
struct Probes {
  static constexpr int count = 64;
  Array vectors, images;
  Value hasImages;
};
void drawProbes(const Search &search, const Array &vectors);

/// Marks those settled matrices as certified whose leading triplets are within
/// the slack. It overwrites the probes.
void certify(const Search &search, const RitzTriplets &ritz,
             const Probes &probes);

/// What the certificate allows a squared residual at a gap after the value
/// `last`.
Value getRoomAtGap(Value last, Value next, Value slack);

} // namespace gems

#endif
