// NumPy's .npy files.
#ifndef GEMS_TOOLS_GEMS_RUN_NPY_H
#define GEMS_TOOLS_GEMS_RUN_NPY_H

#include "support/Array.h"
#include "support/OutputFile.h"

namespace gems::support {

/// Reads formats 1 to 3 in either byte order. A column-major file stays so.
/// Every failure names the file.
Array readNpy(const std::string &path);

/// `array` is dense and row-major, and not bf16, which .npy cannot hold.
void stageNpy(OutputFile &file, const Array &array);

} // namespace gems::support

#endif // GEMS_TOOLS_GEMS_RUN_NPY_H
