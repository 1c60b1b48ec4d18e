// Bidiagonalisation in two stages, for matrices that overflow the chip: matrix
// products reduce them to a band, and bulge chasing reduces that (Großer and
// Lang, 1999).
#ifndef GEMS_PASSES_SVD_BAND_BAND_H
#define GEMS_PASSES_SVD_BAND_BAND_H

#include "passes/dense/Array.h"

namespace gems {

/// Finds A = H · B · Gᵀ with B real and bidiagonal, as gems.bidiagonalize does.
class BandReduction {
public:
  /// Only reserves. `left` (batch, m, n) and `right` (batch, n, m) are
  /// column-major, and hold H and G from `reduce` on.
  BandReduction(const Array &left, const Array &right, BidiagonalAttr strategy);

  /// From Aᵀ in `right` to the `entries` of gems.bidiagonalize.
  void reduce(const Array &entries) const;
  /// H is side 0 and G side 1, and each is the first stage's reflectors times
  /// the second's. This applies the second's, of `count` sides from `first` on,
  /// to a batch of `vectors` for each.
  void applySweeps(Value first, Value count, const Array &vectors) const;
  void applyPanels(Value isLeft, const Array &vectors) const;

private:
  void factorizePanel(const Array &panel, const Array &v, const Array &triangle,
                      const Array &ownTaus) const;
  void reduceToBand() const;
  Array getSweeps(Value isLeft) const;

  BidiagonalAttr strategy;
  /// `a` ends as the band, with the first stage's reflectors on either side.
  Array a, sweeps, taus;
  Value batch, m, n;
  int width;
};

void distributeStage(PanelQrOp op);
void distributeStage(ReflectGramOp op);
void distributeStage(ChaseBulgesOp op);
void distributeStage(ApplySweepsOp op);

} // namespace gems

#endif
