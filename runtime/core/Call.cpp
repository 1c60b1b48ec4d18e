// Plans a call of any function, with the arguments just as its entries take
// them.
#include "core/Layout.h"
#include "core/Ops.h"
#include "core/Planner.h"
#include "support/Failure.h"

namespace gems::runtime {

static std::string argumentName(int64_t Index) {
  return concat("argument ", Index);
}

Plan planCall(const std::shared_ptr<Context> &Owner, const char *Function,
              const gems_layout *Layouts, int64_t Count,
              const gems_call_options &Options) {
  if (!Function)
    refuse("function", "is null");
  if (Count < 1 || Count > GEMS_MAX_ARGUMENTS)
    refuse("count", Count, " is outside 1 to ", GEMS_MAX_ARGUMENTS);
  if (!Layouts)
    refuse("layouts", "is null");
  Call Wanted{Function, {}};
  for (int64_t I = 0; I < Count; ++I) {
    if (isScalar(Layouts[I]))
      checkType(argumentName(I), Layouts[I].dtype);
    else
      checkLayout(argumentName(I), &Layouts[I]);
    Wanted.Arguments.push_back({Layouts[I]});
  }

  Planner Builder(Owner, PlanKind::Call, concat("this call of ", Function));
  if (Owner->entries(Function).empty())
    fail(GEMS_NOT_SUPPORTED, "function: no module has one named '", Function,
         "'");
  std::vector<const gems_entry *> Overloads = Builder.overloads(Wanted);
  if (Overloads.empty())
    fail(GEMS_NOT_SUPPORTED, "layouts: ", describe(Wanted),
         " is not supported: no entry takes these types and ranks");

  bool HasWork = false;
  for (int64_t I = 0; I < Count; ++I) {
    bool Written = false;
    for (const gems_entry *Entry : Overloads)
      Written |= Entry->parameters[I].written != 0;
    Wanted.Arguments[I] =
        Builder.addOperand(argumentName(I), &Layouts[I], Written);
    HasWork |= Written && elementCount(Layouts[I]) > 0;
  }
  if (HasWork)
    Builder.addMainCall(Wanted, Options.entry);
  return Builder.finish();
}

} // namespace gems::runtime
