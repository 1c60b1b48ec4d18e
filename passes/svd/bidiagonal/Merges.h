// The SVD of a bidiagonal matrix by divide and conquer (Gu and Eisenstat,
// 1995).
//
// A node is the columns [first, first + size) and all but the last of the same
// rows, so it has one null vector, which it keeps last. Only the final node has
// its last row too. Leaves are single columns. Two nodes and the row between
// them make a diagonal matrix of poles with one full row of weights, whose
// singular values are the roots of 1 + Σ weight² / (pole² − σ²).
//
// Nothing is deflated, so every matrix takes the same steps. Floors far below
// the rounding errors keep the weights from zero and the poles apart.
//
// All is worked out in the type of the values.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_MERGES_H
#define GEMS_PASSES_SVD_BIDIAGONAL_MERGES_H

#include "passes/dense/Array.h"
#include "passes/dense/BlockTeam.h"

namespace gems {

/// Makes an array that is indexed by matrix and column.
using Reserve = llvm::function_ref<Array(Type)>;

/// What a merge knows of each column.
struct Secular {
  Secular(Type work, Reserve reserve);
  static constexpr int arrays = 9;

  /// Poles, weights and roots ascend. A squared root is the squared pole that
  /// is its origin, plus its offset.
  Array poles, weights, origins, offsets;
  /// These go by the children's columns. Each has a pole of some rank, and an
  /// `exact` weight: one of those that have just the computed roots.
  Array ranks, given, exact;
  /// A rotation turns the children's null vectors into the vector of pole 0 and
  /// the node's null vector. These are its columns, and else 1 and 0.
  Array kept, spare;
};

/// The node that holds a column, on the device. Its children are `half` wide,
/// and its counts are i32.
struct Node {
  /// `local` is the column's place in the node. The level ends before `to`.
  Node(const Secular &all, Value matrix, Value column, Value local, Value half,
       Value to);

  Value read(const Array &array, Value i) const;
  void write(const Array &array, Value i, Value value) const;
  /// The null vector that is left lies past the poles.
  Value isNull(Value i) const { return merges & eq(i, count); }
  /// An index that is safe to read at, for a column that has no pole.
  Value limit(Value i) const { return clamp(i, 0, max(count - 1, 0)); }

  /// Squared pole i less squared pole j, to high relative accuracy.
  Value getGap(Value i, Value j) const;

  const Secular &all;
  Value b, local, first, size;
  /// False for a node with one child, which passes through unchanged.
  Value merges;
  /// The left child's null vector, whose pole is 0; and the number of poles.
  Value joint, count;
};

/// The left and right vector of a node's column, in the basis of its
/// children's.
class MergedVectors {
public:
  explicit MergedVectors(const Node &node);

  /// The unscaled elements for a column of the children, counted from the
  /// node's first. With `mayBeForeign` it may lie in another node.
  Values getElements(Value source, bool mayBeForeign = false) const;
  /// In a gems.parallel: what gives the two length 1.
  Values findScales() const;

private:
  Node node;
  Value hasRoot, origin, originPole, offset;
};

/// The steps of a level, for all columns or for those of one team.
class Merges {
public:
  /// A point of a gems.each_block. `mostLanes` are for a column; all are i64.
  struct Share {
    Value matrix, first, count, mostLanes;
  };
  Merges(Type precision, const Array &entries, const Array &values,
         Reserve reserve, std::optional<Share> share = {});

  /// Without a share, a `count` limits it to the first columns.
  void forEachColumn(llvm::StringRef name, Value half,
                     llvm::function_ref<void(const Node &)> body,
                     int leastLanes = 1, Value count = {}) const;
  /// Of a share. `column` is an i32, and counts from the share's first.
  Node getNode(Value column, Value half) const;

  Type getWorkType() const { return values.element; }

  /// Sets the values of the leaves.
  void setLeaves() const;
  /// The left vector of a leaf; the right one is 1.
  Value getLeaf(Value matrix, Value column) const;

  /// Gives an element of the children's V, from a matrix, an i32 row and an i32
  /// column of the whole.
  using GetRight = llvm::function_ref<Value(Value, Value, Value)>;
  /// `half` is an i64.
  void findValues(Value half, GetRight getRight) const;

  const std::optional<Share> share;

private:
  Value getEntry(Value matrix, Value i) const;
  void findPoles(Value half, GetRight getRight) const;
  void findRoots(Value half) const;
  void findExactWeights(Value half) const;

  const Type precision;
  const Array entries, values;
  const Value n;
  const Secular all;
};

/// The vectors of a share's nodes, for both sides. Columns have unit stride and
/// are padded with zeros to 8 rows. All counts are i32.
struct BlockVectors {
  /// The columns of `last` and of `spare`, for a share of so many.
  static Value countLastColumns(Value count) { return roundUp(count, 4); }
  static Value countSpareColumns(Value count);

  /// So many elements past the last column are read, and ignored.
  static constexpr int overrun = 24;

  Value locate(Operand side, Operand row, Value column) const;

  Type element;
  Value address, sideStride, pitch;
};

/// In a gems.each_block: merges all columns of a share. Their vectors end in
/// `last`, and `reserve` makes two arrays.
void mergeInBlock(const Merges &merges, const BlockTeam &team,
                  const BlockVectors &last, const BlockVectors &spare,
                  Reserve reserve);

} // namespace gems

#endif
