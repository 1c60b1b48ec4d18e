// The matrices that a warp or block holds in shared memory.
#ifndef GEMS_PASSES_SVD_JACOBI_PANELS_H
#define GEMS_PASSES_SVD_JACOBI_PANELS_H

#include "passes/emit/TileCopy.h"
#include "passes/svd/jacobi/Distribution.h"

namespace gems {

/// Column-major panels, one after another. The strides are i32.
struct PanelStrides {
  Value column, matrix;
};

/// A thread's place among the matrices. A team is the warp or block that copies
/// matrices together, and a group the threads of one matrix.
struct MatrixPlace {
  /// The copies between the team's panels of `held` and a view of (batch, rows,
  /// columns).
  TileCopy getCopy(const View &view, Type held, PanelStrides strides) const {
    return {view.element,
            held,
            {mostMatrices, view.sizes[1], view.sizes[2]},
            view.strides,
            {strides.matrix, i32(1), strides.column},
            team.scope,
            teamSize};
  }

  /// The team's matrices in `view`. A block always has its one.
  TilePlace getTile(const View &view) const {
    return {view.address,
            {firstMatrix},
            team.scope == Scope::Block ? Values() : Values{matrixCount}};
  }

  /// From the host: a team's threads as i32, and its panels as i64.
  Value teamSize, mostMatrices;
  Group team, group;
  /// The team's number in its block, and its matrices.
  Value teamNumber, firstMatrix, matrixCount;
  Value matrixInTeam;
  /// False for a group past the team's last matrix.
  Value hasMatrix;
};

} // namespace gems

#endif
