// gems-run: svd, the scans and the functions of modules, on .npy files.

#include "Npy.h"
#include "support/Device.h"
#include "support/Text.h"

#include <CLI/CLI.hpp>

#include <cstdio>
#include <list>

using namespace gems;
using namespace gems::support;

namespace {

enum ExitStatus { Done = 0, Flagged = 1, Refused = 2 };

struct Request {
  std::string input, output, device = "auto", entry;
  std::vector<std::string> modules;

  bool full = false, valuesOnly = false, check = false, widen = false;
  double tolerance = 0;
  int64_t maxSweeps = 0, rank = 0;
  double lowRankTolerance = 0;

  Scan scan;
  std::string dtype, terms, initial, offsets;

  std::string module, function;
  std::vector<std::string> inputs;
};

/// "[2, 0]" for the matrix with this row-major index.
std::string matrixName(const Shape &batch, int64_t index) {
  Shape indices(batch.size());
  for (int dim = batch.size() - 1; dim >= 0; index /= batch[dim--])
    indices[dim] = index % batch[dim];
  return batch.empty() ? "the matrix"
                       : concat("matrix [", join(indices, ", "), "]");
}

/// Returns whether any matrix was flagged.
bool reportFlags(const Array &info, bool keepsIterate) {
  constexpr int64_t mostNamed = 10;
  int64_t flagged = 0;
  for (int64_t i = 0, count = info.count(); i < count; ++i) {
    int flag = info.get(i).real();
    if (flag != GEMS_SVD_CONVERGED && ++flagged <= mostNamed)
      std::fprintf(
          stderr, "gems-run: %s %s\n", matrixName(info.sizes(), i).c_str(),
          flag == GEMS_SVD_NOT_FINITE ? "is not finite; its outputs are NaN"
          : keepsIterate ? "did not converge; its outputs are the last iterate"
                         : "did not converge; its outputs are NaN");
  }
  if (flagged > mostNamed)
    std::fputs(concat("gems-run: and ", flagged - mostNamed, " more\n").c_str(),
               stderr);
  return flagged > 0;
}

/// Returns whether all are within their bounds.
bool printErrors(const Factorization &svd, const Array &info) {
  std::vector<int64_t> finite;
  for (int64_t i = 0, count = info.count(); i < count; ++i)
    if (info.get(i).real() != GEMS_SVD_NOT_FINITE)
      finite.push_back(i);
  SvdErrors errors = measureSvd(svd, finite, INFINITY);
  std::printf("%-28s %9s %9s\n",
              concat("worst of ", finite.size(),
                     finite.size() == 1 ? " matrix" : " matrices")
                  .c_str(),
              "error", "bound");
  auto print = [](const char *name, const std::optional<Measure> &measure) {
    if (measure)
      std::printf("%-28s %9.2e %9.2e  %s\n", name, measure->error,
                  measure->bound, measure->ratio() <= 1 ? "ok" : "EXCEEDED");
  };
  print("|A - U S Vh|_F / |A|_F", errors.residual);
  print("max |Uh U - I|", errors.left);
  print("max |Vh V - I|", errors.right);
  print("max |S - exact| / S1", errors.values);
  if (!errors.ordered)
    std::puts("S is not non-negative and descending");
  return errors.ratio() <= 1;
}

gems_dtype resultType(const Request &request, gems_dtype usual) {
  return request.widen && usual == GEMS_F16 ? GEMS_F32 : usual;
}

ExitStatus runSvd(const Request &request) {
  Array a = readNpy(request.input);
  SvdOperands operands(a.placement(), request.valuesOnly ? Job::Values
                                      : request.full     ? Job::Full
                                                         : Job::Thin);
  if (!isFloating(a.dtype()))
    fail(request.input, ": svd needs a floating-point or complex type, not ",
         describe(a.dtype()).numpyName);

  auto amend = [&](Placement &output, int fromEnd) {
    Shape sizes = output.sizes;
    if (request.rank)
      sizes.end()[-fromEnd] = std::min(request.rank, sizes.end()[-fromEnd]);
    output = Placement::rowMajor(resultType(request, output.dtype), sizes);
  };
  amend(operands.s, 1);
  if (!request.valuesOnly) {
    amend(*operands.u, 1);
    amend(*operands.v, 2);
  }

  Factorization svd{a, {}, {}, {}};
  std::list<std::pair<OutputFile, const Array *>> outputs;
  outputs.emplace_back(request.output + ".s.npy", &svd.s);
  if (!request.valuesOnly) {
    outputs.emplace_back(request.output + ".u.npy", &svd.u);
    outputs.emplace_back(request.output + ".vh.npy", &svd.vh);
  }

  SvdCall call(openDevice(request.device, request.modules), operands,
               {GEMS_RIGHT_VH, false, request.tolerance, request.maxSweeps,
                request.entry, nullptr, request.rank,
                request.lowRankTolerance});
  call.a.upload(a);
  call.execute();
  call.device.synchronize();
  svd = {a, call.u.download(), call.s.download(), call.v.download()};
  Array info = call.info.download();
  bool isAccurate = !request.check || printErrors(svd, info);

  // A full disk must not leave a new U beside an old S.
  for (auto &[file, array] : outputs)
    stageNpy(file, *array);
  for (auto &[file, array] : outputs)
    file.commit();
  bool isFlagged = reportFlags(info, request.maxSweeps > 0);
  if (!isAccurate)
    std::fputs("gems-run: --check found an error past its bound\n", stderr);
  return isFlagged || !isAccurate ? Flagged : Done;
}

ExitStatus runPolar(const Request &request, bool isRotation) {
  Array a = readNpy(request.input);
  Shape sizes = a.sizes();
  if (sizes.size() < 2)
    fail(request.input, ": matrices need at least 2 dimensions, not ",
         sizes.size());
  const gems_dtype dtype = resultType(request, a.dtype());
  const Placement forInfo =
      Placement::rowMajor(GEMS_I32, Shape(sizes.begin(), sizes.end() - 2));
  const Placement forU = Placement::rowMajor(dtype, sizes);
  sizes.end()[-2] = sizes.back();
  std::optional<Placement> forH;
  std::list<OutputFile> files;
  files.emplace_back(request.output + (isRotation ? "" : ".u.npy"));
  if (!isRotation) {
    forH = Placement::rowMajor(dtype, sizes);
    files.emplace_back(request.output + ".h.npy");
  }

  Handle device = openDevice(request.device, request.modules);
  const Layout from = layoutOf(a.placement());
  const PolarOptions options{request.entry};
  const Plan plan =
      forH ? Plan(PolarPlan(device, from, layoutOf(forU), layoutOf(*forH),
                            layoutOf(forInfo), options))
           : NearestRotationPlan(device, from, layoutOf(forU),
                                 layoutOf(forInfo), options);
  DeviceArray input = upload(device, a), u(device, forU), h(device, forH);
  DeviceArray info(device, forInfo);
  std::vector<Value> values;
  for (const DeviceArray &array : {input, u, h, info})
    if (array)
      values.push_back(tensorValue(array.data()));
  Buffer workspace(device, plan.workspaceBytes());
  plan.execute(values, workspace);
  device.synchronize();
  stageNpy(files.front(), u.download());
  if (h)
    stageNpy(files.back(), h.download());
  for (OutputFile &file : files)
    file.commit();
  return reportFlags(info.download(), /*keepsIterate=*/false) ? Flagged : Done;
}

/// The values lie on the host here, so wrong ones can be refused. The plan has
/// checked the rest.
void checkOffsets(const Array &offsets, int64_t length) {
  long double previous = 0;
  for (int64_t i = 0, count = offsets.count(); i < count; ++i) {
    const long double offset = offsets.get(i).real();
    if (i == 0 ? offset != 0 : offset < previous)
      fail("--offsets: element ", i, " is ", int64_t(offset),
           ", but they must start at 0 and never fall");
    previous = offset;
  }
  if (previous != length)
    fail("--offsets: the last is ", int64_t(previous), ", but a line has ",
         length, " elements");
}

ExitStatus runCumprod(const Request &request) {
  Array in = readNpy(request.input);
  Scan scan = request.scan;
  if (!request.offsets.empty())
    scan.offsets = readNpy(request.offsets);
  gems_dtype dtype = request.dtype.empty() ? promotedType(in.dtype())
                                           : parseType(request.dtype);
  if (dtype == GEMS_BF16)
    fail("--dtype: a .npy file cannot hold the type bfloat16");
  OutputFile file(request.output);

  CumprodCall call(
      openDevice(request.device, request.modules),
      {in.placement(), Placement::rowMajor(dtype, in.sizes()), scan},
      request.entry);
  if (scan.offsets)
    checkOffsets(scan.offsets, in.sizes().empty() ? 1 : in.size(scan.dim));
  call.in.upload(in);
  call.execute();
  call.device.synchronize();
  stageNpy(file, call.out.download());
  file.commit();
  return Done;
}

ExitStatus runRecurrence(const Request &request) {
  Array a = readNpy(request.input), b = readNpy(request.terms);
  Array initial = request.initial.empty() ? Array() : readNpy(request.initial);
  OutputFile file(request.output);

  Handle device = openDevice(request.device, request.modules);
  Placement result = Placement::rowMajor(b.dtype(), b.sizes());
  RecurrencePlan plan(device, layoutOf(a.placement()), layoutOf(b.placement()),
                      initial ? std::optional(layoutOf(initial.placement()))
                              : std::nullopt,
                      layoutOf(result), request.scan.dim,
                      {request.scan.reverse, request.entry});
  DeviceArray factors = upload(device, a), terms = upload(device, b);
  DeviceArray first = upload(device, initial);
  DeviceArray h(device, result);
  Buffer workspace(device, plan.workspaceBytes());
  plan.execute(factors.data(), terms.data(), first.data(), h.data(), workspace);
  device.synchronize();
  stageNpy(file, h.download());
  file.commit();
  return Done;
}

ExitStatus runCall(const Request &request) {
  std::vector<Array> arguments;
  for (const std::string &path : request.inputs)
    arguments.push_back(readNpy(path));
  std::vector<std::string> modules = request.modules;
  modules.push_back(request.module);
  Handle device = openDevice(request.device, modules);
  FunctionCall call(device, request.function, arguments, request.entry);
  std::list<OutputFile> files;
  for (const DeviceArray &output : call.outputs) {
    if (output.placement().dtype == GEMS_BF16)
      fail(request.function, " writes bfloat16, which a .npy file cannot hold");
    files.emplace_back(concat(request.output, ".", files.size(), ".npy"));
  }
  call.execute();
  device.synchronize();
  auto file = files.begin();
  for (const DeviceArray &output : call.outputs) {
    Array host = output.download();
    Placement dense = Placement::rowMajor(host.dtype(), host.sizes());
    stageNpy(*file++, host.placement().strides == dense.strides
                          ? host
                          : host.copyTo(dense));
  }
  for (OutputFile &staged : files)
    staged.commit();
  return Done;
}

CLI::App *addVerb(CLI::App &app, Request &request, const char *name,
                  const char *description, const char *outputHelp) {
  CLI::App *verb = app.add_subcommand(name, description);
  verb->add_option("-o,--output", request.output, outputHelp)->required();
  verb->add_option("--device", request.device,
                   "auto is the GPU, or the emulator (cpu) if there is none")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  verb->add_option("--module", request.modules,
                   "Load a module made by gems-compile; may be repeated")
      ->allow_extra_args(false);
  verb->add_option("--entry", request.entry, "Force the entry with this label");
  return verb;
}

} // namespace

int main(int argc, char **argv) {
  Request request;
  CLI::App app("Runs svd, a scan or a module's function on .npy files.",
               "gems-run");
  app.set_version_flag("--version", gems_version());
  app.require_subcommand(1);
  app.footer("Exit status: 0; 1 if a matrix was flagged, or --check found an "
             "error past its bound; 2 if the request was refused.");

  CLI::App *svd = addVerb(app, request, "svd",
                          "Factorise each matrix of a (..., m, n) array",
                          "PREFIX of PREFIX.u.npy, .s.npy and .vh.npy");
  CLI::Option *full = svd->add_flag("--full", request.full, "Square U and Vh");
  svd->add_flag("--values-only", request.valuesOnly, "Write only S")
      ->excludes(full);
  CLI::Option *check =
      svd->add_flag("--check", request.check,
                    "Print the errors beside the bound that gems promises");
  CLI::Option *rank = svd->add_option("--rank", request.rank,
                                      "Keep only so many leading triplets")
                          ->check(CLI::PositiveNumber)
                          ->excludes(full, check);
  svd->add_option("--lowrank-tolerance", request.lowRankTolerance,
                  "Let them be off by this share of the next value, for speed")
      ->needs(rank);
  svd->add_option("--tolerance", request.tolerance,
                  "Stop when no cosine between two columns is above this");
  svd->add_option("--max-sweeps", request.maxSweeps,
                  "Flag a matrix that needs more sweeps than this");

  CLI::App *polar =
      addVerb(app, request, "polar", "A = U H for each matrix of an array",
              "PREFIX of PREFIX.u.npy and .h.npy");
  CLI::App *rotation =
      addVerb(app, request, "nearest-rotation",
              "The rotation nearest to each real square matrix",
              "The .npy file to write");
  for (CLI::App *verb : {svd, polar, rotation}) {
    verb->add_option("input", request.input, "A .npy file")->required();
    verb->add_flag("--widen", request.widen, "Give float32 for float16");
  }
  check->excludes("--widen");

  CLI::App *cumprod =
      addVerb(app, request, "cumprod", "Running products along one dimension",
              "The .npy file to write");
  cumprod->add_option("input", request.input, "A .npy file")->required();
  cumprod->add_option("--dtype", request.dtype,
                      "The result's type, by NumPy's name");
  cumprod->add_option("--offsets", request.offsets,
                      "A .npy file with the n + 1 bounds of n segments");
  cumprod->add_flag("--exclusive", request.scan.exclusive,
                    "Leave each element out of its own product");

  CLI::App *recurrence =
      addVerb(app, request, "linear-recurrence",
              "h[t] = a[t] h[t - 1] + b[t] along one dimension",
              "The .npy file to write");
  recurrence->add_option("a", request.input, "A .npy file that broadcasts to b")
      ->required();
  recurrence->add_option("b", request.terms, "A .npy file of the same type")
      ->required();
  recurrence->add_option("--initial", request.initial,
                         "A .npy file with h[-1]; zeros unless given");
  for (CLI::App *scan : {cumprod, recurrence}) {
    scan->add_option("--dim", request.scan.dim,
                     "The dimension; a negative one counts from the end")
        ->required();
    scan->add_flag("--reverse", request.scan.reverse,
                   "Run from the last element to the first");
  }

  CLI::App *call = addVerb(app, request, "call", "Call a function of a module",
                           "PREFIX of PREFIX.0.npy, PREFIX.1.npy and so on");
  call->add_option("file", request.module, "A module made by gems-compile")
      ->required();
  call->add_option("function", request.function, "The function's name")
      ->required();
  call->add_option("inputs", request.inputs,
                   "A .npy file for each argument; 0-d for a scalar");

  try {
    app.parse(argc, argv);
    return *svd          ? runSvd(request)
           : *polar      ? runPolar(request, /*isRotation=*/false)
           : *rotation   ? runPolar(request, /*isRotation=*/true)
           : *recurrence ? runRecurrence(request)
           : *call       ? runCall(request)
                         : runCumprod(request);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? Done : Refused;
  } catch (const std::bad_alloc &) {
    std::fputs("gems-run: out of host memory\n", stderr);
  } catch (const std::exception &error) {
    std::fprintf(stderr, "gems-run: %s\n", error.what());
  }
  return Refused;
}
