#include "lowering/Descriptor.h"

#include "lowering/Backend.h"
#include "lowering/Lowering.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/BLAKE3.h"

using namespace gems;
using llvm::ArrayRef;
using llvm::Constant;
using llvm::StringRef;

namespace {
/// Each struct lists its fields in the order of gems/module.h.
class DescriptorWriter {
public:
  explicit DescriptorWriter(llvm::Module &host)
      : host(host), b(host.getContext()) {}

  Constant *writeModule(gems_target target, int architecture,
                        ArrayRef<EntryCode> entries) {
    return pack(
        {b.getInt32(GEMS_MODULE_MAGIC), b.getInt32(GEMS_MODULE_FORMAT),
         b.getInt32(target), b.getInt32(architecture), text(hostTriple),
         b.getInt64(entries.size()),
         table(llvm::map_to_vector(
             entries,
             [&](const EntryCode &entry) { return writeEntry(entry); })),
         table(llvm::map_to_vector(entries, [&](const EntryCode &entry) {
           return pack({numbers(entry.sizes), numbers(entry.isForeseeable)});
         }))});
  }

private:
  Constant *pack(ArrayRef<Constant *> fields) {
    return llvm::ConstantStruct::getAnon(host.getContext(), fields);
  }

  Constant *place(Constant *value) {
    return new llvm::GlobalVariable(host, value->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, value);
  }

  Constant *table(ArrayRef<Constant *> rows) { return place(pack(rows)); }

  template <typename Integer>
  Constant *numbers(ArrayRef<Integer> values) {
    return place(llvm::ConstantDataArray::get(host.getContext(), values));
  }

  Constant *text(StringRef characters) {
    Constant *&placed = texts[characters];
    if (!placed)
      placed = place(
          llvm::ConstantDataArray::getString(host.getContext(), characters));
    return placed;
  }

  /// Named after its contents, so that the linker keeps one for all modules.
  Constant *image(StringRef bytes) {
    const std::string name =
        "gems.image." +
        llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(bytes)));
    Constant *value = llvm::ConstantDataArray::getString(
        host.getContext(), bytes, /*AddNull=*/false);
    llvm::GlobalVariable *placed =
        host.getOrInsertGlobal(name, value->getType());
    placed->setInitializer(value);
    placed->setConstant(true);
    placed->setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
    placed->setVisibility(llvm::GlobalValue::HiddenVisibility);
    placed->setComdat(host.getOrInsertComdat(name));
    return placed;
  }

  Constant *writeKernel(const KernelCode &kernel) {
    Constant *null = Constant::getNullValue(b.getPtrTy());
    return pack({text(kernel.name),
                 kernel.function ? null : image(kernel.image),
                 b.getInt64(kernel.image.size()),
                 kernel.function ? kernel.function : null});
  }

  Constant *writeEntry(const EntryCode &entry) {
    Constant *kernels =
        table(llvm::map_to_vector(entry.kernels, [&](const KernelCode &kernel) {
          return writeKernel(kernel);
        }));
    llvm::GlobalVariable *declared =
        host.getGlobalVariable((entry.label + kernelsSuffix).str());
    declared->replaceAllUsesWith(kernels);
    declared->eraseFromParent();
    auto part = [&](StringRef suffix) {
      llvm::Function *function = host.getFunction((entry.label + suffix).str());
      function->setLinkage(llvm::GlobalValue::InternalLinkage);
      return function;
    };
    return pack({text(entry.name), text(entry.label), text(entry.description),
                 b.getInt32(entry.priority),
                 b.getInt32(entry.parameters.size() * sizeof(int32_t) /
                            sizeof(gems_parameter)),
                 numbers(entry.parameters), b.getInt64(entry.kernels.size()),
                 kernels, part(acceptsSuffix), part(workspaceSuffix),
                 part(runSuffix), part(sizeResultsSuffix)});
  }

  llvm::Module &host;
  llvm::IRBuilder<> b;
  llvm::StringMap<Constant *> texts;
};
} // namespace

void gems::defineDescriptor(llvm::Module &host, StringRef symbol,
                            gems_target target, int architecture,
                            ArrayRef<EntryCode> entries) {
  Constant *value =
      DescriptorWriter(host).writeModule(target, architecture, entries);
  llvm::GlobalVariable *descriptor =
      host.getOrInsertGlobal(symbol, value->getType());
  descriptor->setInitializer(value);
  descriptor->setConstant(true);
}
