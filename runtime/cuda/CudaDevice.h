#ifndef GEMS_RUNTIME_CUDA_CUDADEVICE_H
#define GEMS_RUNTIME_CUDA_CUDADEVICE_H

#include "support/Device.h"

namespace gems::runtime {

/// `Ordinal` may be GEMS_CURRENT_DEVICE.
std::unique_ptr<Device> createCudaDevice(int Ordinal, bool SlowF64);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CUDA_CUDADEVICE_H
