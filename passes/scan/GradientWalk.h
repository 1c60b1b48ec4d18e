// A thread's part of a backward pass.
#ifndef GEMS_PASSES_SCAN_GRADIENTWALK_H
#define GEMS_PASSES_SCAN_GRADIENTWALK_H

#include "passes/scan/Gradient.h"
#include "passes/scan/Segments.h"

namespace gems {

/// A thread walks its run twice: along the line for its summary, leaving a mark
/// at each group, and then back, where a mark gives it the h before the group.
class GradientWalk {
public:
  /// The address of a position of group number `index` in an array.
  using Locate =
      std::function<Value(size_t array, Value index, Value position)>;

  /// The run has `count` positions. `marks` is shared memory for a block of so
  /// many `threads`, or null for a walk that won't go back.
  GradientWalk(const Gradient &gradient, Locate locate, Value count,
               Starts starts, Value marks, int threads);
  /// For runs of so many `items`.
  static Value getMarkBytes(const Gradient &gradient, Value items, int threads);

  /// The summary is normalised.
  Summary goAhead();
  /// Stores the gradients, and returns the r of the first position.
  Scaled goBack(Ends ends) const;

private:
  Values visit(Value index, llvm::function_ref<Values(const Group &)>) const;
  void leaveMark(Value index, const Summary &sofar, Value isTame) const;
  Values readMark(Value index) const;
  Summary goAheadByGroups() const;
  Scaled goBackByGroups(Ends ends) const;

  const Gradient &gradient;
  Locate locate;
  Value count, groups;
  Starts starts;
  Value marks;
  int threads;
  /// What `goAhead` found, if the type has plain runs.
  PlainRun run;
  Value isPlain;
};

} // namespace gems

#endif
