#include "Case.h"

#include "support/Device.h"
#include "support/Inputs.h"
#include "support/Parallel.h"
#include "support/Text.h"

using namespace gems::support;

namespace gems::bench {
namespace {

Array drawArgument(gems_dtype dtype, const Shape &sizes, bool isUniform) {
  Array array(dtype, sizes);
  parallelFor(array.count(), 1 << 16, [&](int64_t begin, int64_t end) {
    Random random(1, begin);
    for (int64_t i = begin; i < end; ++i)
      storeElement(dtype, array.address(i),
                   isUniform ? Wide(random.uniform())
                             : Wide(random.normalPair()));
  });
  return array;
}

class CallTrial : public Trial {
public:
  CallTrial(const Handle &device, Meter &meter, const std::string &function,
            const std::vector<Array> &arguments, const std::string &entry)
      : device(device), meter(meter), function(function), arguments(arguments),
        call(std::in_place, device, function, arguments, entry) {}

  const Plan &plan() const override { return *call->plan; }
  void force(const std::string &entry) override {
    call.emplace(device, function, arguments, entry);
  }

  int64_t bytes() const override {
    int64_t total = 0;
    for (const DeviceArray &tensor : call->tensors)
      total += tensor.buffer().bytes();
    return total;
  }

  void prepare() override {}
  void execute() override { call->execute(meter.stream()); }
  std::optional<Verdict> error() override { return std::nullopt; }
  std::vector<PeerTrial> peers(const Peers &) override { return {}; }

private:
  Handle device;
  Meter &meter;
  std::string function;
  std::vector<Array> arguments;
  std::optional<FunctionCall> call;
};

} // namespace

Case parseCallCase(const Row &row) {
  std::string function = row.require("function");
  bool isUniform = row.choice("input", {"normal", "uniform"}) == 1;
  std::vector<Shape> shapes;
  std::istringstream list(row.require("shapes"));
  for (std::string shape; list >> shape;)
    shapes.push_back(shape == "scalar" ? Shape() : parseShape("shapes", shape));

  Case found;
  found.describe(row, function, {"function"}, {"shapes", "input"});
  found.start = [=](const Handle &device, Meter &meter,
                    const std::string &entry) {
    std::vector<gems_parameter> parameters = device.parameters(function);
    if (shapes.size() > parameters.size())
      fail("shapes: there are more than ", function, " has parameters");
    std::vector<Array> arguments;
    for (const Shape &shape : shapes)
      arguments.push_back(drawArgument(
          gems_dtype(parameters[arguments.size()].dtype), shape, isUniform));
    return std::make_unique<CallTrial>(device, meter, function, arguments,
                                       entry);
  };
  return found;
}

} // namespace gems::bench
