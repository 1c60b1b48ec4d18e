// The arithmetic of the scans' backward passes.
//
// For h[t] = a[t] · h[t − 1] + b[t] and its gradient g, in real numbers,
//   tail[t] = g[t] + r[t + 1],    r[t] = a[t] · tail[t],
// and the gradients of a[t], b[t] and h[−1] are h[t − 1] · tail[t], tail[t] and
// r[0]. cumprod is the case of no b and h[−1] = 1. For an exclusive one,
//   tail[t] = r[t + 1],           r[t] = a[t] · tail[t] + g[t].
// Nothing divides, so a zero needs no care. Complex a and b are conjugated.
// Where a segment of a cumprod starts at t, h[t − 1] counts as 1 and r[t] as 0.
#ifndef GEMS_PASSES_SCAN_GRADIENT_H
#define GEMS_PASSES_SCAN_GRADIENT_H

#include "passes/scan/Affine.h"

namespace gems {

/// The h before some consecutive positions, and the r after them.
struct Ends {
  Scaled h, r;

  Values pack() const;
  static Ends unpack(const ScaledFormat &format, llvm::ArrayRef<Value> words) {
    return {format.take(words), format.take(words)};
  }
};

/// What some consecutive positions do to h, and against the line to r.
struct Summary {
  /// The two maps share a slope. cumprod has no `ahead`.
  Scaled slope, ahead, behind;
  /// As in Affine.
  Value cut;

  Affine getForward() const { return {slope, ahead, cut}; }
  Affine getBackward() const { return {slope, behind, cut}; }
  Values pack() const;
  /// Normalised.
  Summary then(const Summary &later) const;
  Summary normalize() const;
};

/// Up to Gradient::getGroupSize() consecutive positions of a line, in memory.
struct Group {
  /// The address of an i32 position in an array: the inputs a, b and g, then
  /// the outputs for a and b. cumprod has neither array for b.
  llvm::function_ref<Value(size_t array, Value position)> locate;
  Value count;
  /// With segments, a bit for each position at which one starts.
  Value starts;

  Value isStart(Operand position) const;
};

/// What some groups at the start of a run come to, in plain f64. Real types
/// narrower than f64 try that first, since it needs no work between the groups.
struct PlainRun {
  /// As in a Summary. `behind` is for an inclusive scan.
  Value slope, ahead, behind, behindIfExclusive;
  /// As i32: about 128 · Σ |log₂ |a|| without the zeros, and the bits of all b
  /// and of all g, or'ed.
  Value span, terms, weights;
  /// With segments: as in Affine, and the `slope` and the `weights` that reach
  /// back to the first position, which none does from beyond a start.
  Value cut, reach, reachingWeights;

  Values pack() const;
  static PlainRun unpack(llvm::ArrayRef<Value> words);
  static PlainRun getEmpty();
};

/// A tame group takes plain f64, in which an output's 8 factors and 2 terms, or
/// 10 and 1, stay within 2^±770. Any other takes a loop that gives each number
/// an exponent. In pairs of f32 every number has one, and no group is tame.
class Gradient {
public:
  Gradient(ScaledFormat format, bool hasTerms, bool hasSegments,
           Value exclusive);

  /// A thread's share of a tile is often a little over a power of two, so that
  /// groups of 4 or 8 would end in a nearly empty one.
  int getGroupSize() const;
  Summary getIdentity() const;
  Summary unpack(llvm::ArrayRef<Value> words) const;
  /// The h after a map, and normalised.
  Scaled advance(const Affine &map, Scaled h) const;

  bool isPaired() const;
  /// A number of `format` in `plain`.
  Scaled shorten(Scaled a) const { return isPaired() ? a : round(a); }

  bool hasPlainRuns() const;
  PlainRun extend(PlainRun run, const Group &group) const;
  /// The summary, which is not normalised, and whether it holds.
  std::pair<Summary, Value> summarize(const PlainRun &run) const;
  /// Prepares the ends of such a run for `finishPlain`, if they allow it.
  Value enter(Ends &ends, const PlainRun &run) const;
  /// As `finish`, but the r is not normalised. `map` leads from the run's
  /// start, where `ends` has its h, to the group.
  Scaled finishPlain(const Group &group, const Affine &map, Ends ends) const;

  /// The summary, which is not normalised, and whether the group is tame.
  std::pair<Summary, Value> summarize(const Group &group) const;
  /// Stores the gradients, and returns the r of the first position. That and
  /// `ends` are `plain`, and normalised. `isTame` may be null.
  Scaled finish(const Group &group, Value isTame, Ends ends) const;

  /// `plain` is for the way back, and has a `low` only in f32.
  const ScaledFormat format, plain;
  const bool hasTerms, hasSegments;

private:
  struct Position {
    Number a, b, g;
    Value isStart = {};
  };
  using Positions = llvm::SmallVector<Position>;

  size_t getInputCount() const { return hasTerms ? 3 : 2; }
  Values loadElements(const Group &group, Value position) const;
  Position unpackPosition(llvm::ArrayRef<Value> elements, Type type) const;
  Position loadPosition(const Group &group, Value position) const;
  Positions loadAll(const Group &group) const;
  static llvm::SmallVector<Number> collect(const Positions &positions,
                                           Number Position::*member);
  Value checkTame(const Positions &positions) const;
  Affine readStep(const ScaledFormat &in, const Position &at) const;
  std::pair<Number, Number> stepBack(const Position &at, Number r) const;
  Value enter(Ends &ends, Value getsTerms, Value getsWeights) const;
  Value reachesStart(const Positions &positions) const;
  Summary summarizeTame(const Group &group, const Positions &positions) const;
  Summary summarizeWild(const Group &group) const;
  Scaled finishTame(const Group &group, const Positions &positions,
                    Ends ends) const;
  Scaled finishWild(const Group &group, Ends ends) const;
  Scaled walkBack(const Positions &positions, Scaled r,
                  llvm::function_ref<void(size_t, Scaled)> useTail) const;
  Summary summarizePaired(const Positions &positions) const;
  Scaled finishPaired(const Group &group, const Positions &positions,
                      Ends ends) const;
  void storeAll(const Group &group, llvm::ArrayRef<Values> outputs) const;
  Values getOutputs(Scaled product, Scaled tail) const;
  void storeOutputs(const Group &group, Value position,
                    const Values &outputs) const;

  Value exclusive;
};

} // namespace gems

#endif
