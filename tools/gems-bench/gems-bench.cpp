// gems-bench: times and checks gems on a list of cases, beside its peers.

#include "Case.h"
#include "support/Device.h"
#include "support/OutputFile.h"
#include "support/Text.h"

#include <CLI/CLI.hpp>

#include <cstdio>
#include <dlfcn.h>
#include <malloc.h>
#include <sstream>
#include <utility>

using namespace gems;
using namespace gems::bench;
using namespace gems::support;

namespace {

enum ExitStatus { Done = 0, Wrong = 1, Refused = 2 };

struct Request {
  std::string op, cases, csv, device = "cuda", entry, entryPrefix;
  std::vector<std::string> regimes, matches, modules, peers;
  bool noPeers = false, noCheck = false, allEntries = false, once = false;
  bool backward = false;
  double seconds = 0.02;
};

/// Reads the whole file first, so that a bad row costs no time on the device.
std::vector<Case> chooseCases(const Request &request) {
  std::vector<Case> chosen;
  std::set<std::string> unseen(request.regimes.begin(), request.regimes.end());
  const ScanPass pass{request.op == "linear-recurrence", request.backward};
  if (pass.isBackward && !pass.hasTerms && request.op != "cumprod")
    fail("--backward: ", request.op, " has no backward pass");
  int number = 0;
  for (const Row &row : readCsv(request.cases)) {
    Case found;
    ++number;
    try {
      found = request.op == "svd"    ? parseSvdCase(row)
              : request.op == "call" ? parseCallCase(row)
                                     : parseCumprodCase(row, pass);
    } catch (const std::runtime_error &error) {
      fail(request.cases, ", case ", number, ": ", error.what());
    }
    std::istringstream entries(row.get("entries"));
    for (std::string prefix; entries >> prefix;)
      found.entries.push_back(prefix);
    auto passes = [](const std::vector<std::string> &filters, auto test) {
      return filters.empty() ||
             std::any_of(filters.begin(), filters.end(), test);
    };
    std::string regime = row.get("regime");
    unseen.erase(regime);
    if (passes(request.regimes, [&](auto &name) { return name == regime; }) &&
        passes(request.matches, [&](auto &text) {
          return (" " + found.name).find(" " + text) != std::string::npos;
        }))
      chosen.push_back(std::move(found));
  }
  if (!unseen.empty())
    fail(request.cases, " has no regime '", *unseen.begin(), "'");
  if (chosen.empty())
    fail(request.cases, ": no case is chosen");
  return chosen;
}

void checkPeerNames(const Request &request) {
  std::vector<std::string> known;
  if (request.op == "svd" || (request.op == "cumprod" && !request.backward))
    known = request.op == "svd" ? svdPeerNames : scanPeerNames;
  for (const std::string &name : request.peers)
    if (std::find(known.begin(), known.end(), name) == known.end())
      fail("--peers: ", request.op, " has no peer '", name, "'; it has ",
           known.empty() ? "none" : join(known, ", "));
}

class Benchmark {
public:
  explicit Benchmark(const Request &request)
      : request(request), device(openDevice(request.device, request.modules)),
        meter(Meter::create(device, request.seconds)) {
    if (device.deviceInfo().target == GEMS_TARGET_CUDA && !request.noPeers &&
        !request.once) {
      peers = loadPeers();
      if (!peers && !request.peers.empty())
        fail("--peers: gems-bench was built without a CUDA toolkit");
      if (!peers)
        std::fputs("note: built without a CUDA toolkit, so no peers\n", stderr);
    }
    std::printf("%-44s %10s %7s %7s  %-28s %s\n", "case", "us", "x copy",
                "error", "entry", "fastest peer, us");
  }

  void run(const Case &chosen) {
    std::unique_ptr<Trial> trial;
    try {
      trial = chosen.start(device, *meter, request.entry);
    } catch (const Error &error) {
      if (error.status() != GEMS_NOT_SUPPORTED &&
          error.status() != GEMS_OUT_OF_MEMORY)
        throw;
      std::printf("%-44s skipped: %s\n", chosen.name.c_str(), error.what());
      return;
    }
    Row baselines = request.once ? Row() : measureBaselines(chosen, *trial);
    if (!chosen.entries.empty())
      return measureListed(chosen, *trial, baselines);
    if (!request.allEntries && request.entryPrefix.empty())
      return measure(chosen, *trial, baselines);
    bool hasRival = false;
    for (const std::string &entry : trial->plan().candidates()) {
      if (entry.rfind(request.entryPrefix, 0) != 0 &&
          std::exchange(hasRival, true))
        continue;
      trial->force(entry);
      measure(chosen, *trial, baselines);
    }
  }

  bool allCorrect = true;

private:
  void measureListed(const Case &chosen, Trial &trial, const Row &baselines) {
    const std::vector<std::string> accepting = trial.plan().candidates();
    for (const std::string &prefix : chosen.entries)
      for (const std::string &entry : accepting)
        if (entry.rfind(prefix, 0) == 0) {
          trial.force(entry);
          measure(chosen, trial, baselines);
        }
  }

  Row measureBaselines(const Case &chosen, Trial &trial) {
    Row row;
    row.set("copy_us", meter->timeCopy(trial.bytes()));
    for (const char *column : {"peer", "peer_us", "scaled"})
      row.set(column, "");
    if (!peers)
      return row;
    double best = INFINITY;
    std::vector<std::string> scaled;
    for (const PeerTrial &peer : trial.peers(*peers)) {
      if (!request.peers.empty() &&
          !std::count(request.peers.begin(), request.peers.end(), peer.name))
        continue;
      Result result;
      try {
        result = peer.run();
      } catch (const std::runtime_error &error) {
        std::printf("%-44s %s failed: %s\n", chosen.name.c_str(),
                    peer.name.c_str(), error.what());
        continue;
      }
      row.set(peer.name + "_us", result.microseconds);
      row.set(peer.name + "_error", result.error);
      if (result.scaled)
        scaled.push_back(peer.name);
      if (result.microseconds < best) {
        best = result.microseconds;
        row.set("peer", peer.name);
        row.set("peer_us", best);
      }
    }
    row.set("scaled", join(scaled, " "));
    return row;
  }

  void measure(const Case &chosen, Trial &trial, const Row &baselines) {
    Row row = chosen.key;
    row.set("entry", trial.plan().label());
    double time = NAN, copies = NAN;
    if (request.once) {
      trial.prepare();
      trial.execute();
      device.synchronize(meter->stream());
      row.set("gems_us", "");
    } else {
      time = meter->time([&] { trial.execute(); }, [&] { trial.prepare(); });
      copies = time / std::stod(baselines.get("copy_us"));
      row.set("gems_us", time);
    }
    std::optional<Verdict> verdict;
    if (!request.noCheck)
      verdict = trial.error();
    auto [error, fault] = verdict.value_or(Verdict(NAN, ""));
    bool correct = !verdict || error <= 1;
    allCorrect &= correct;
    row.set("correct", verdict ? concat(correct) : "");
    row.set("gems_error", "");
    if (verdict)
      row.set("gems_error", error);
    row.set("workspace_bytes", concat(trial.plan().workspaceBytes()));
    for (const auto &[column, text] : baselines.cells)
      row.set(column, text);

    std::printf("%-44s %10.1f %7.2f %7.2g  %-28s %s %s\n", chosen.name.c_str(),
                time, copies, error, row.get("entry").c_str(),
                row.get("peer").c_str(), row.get("peer_us").c_str());
    if (!correct)
      std::printf("  WRONG: %s\n", fault.c_str());
    // After every row, so that a run that is cut short keeps what it has.
    results.push_back(row);
    if (!request.csv.empty())
      writeCsv(request.csv, results);
  }

  const Request &request;
  Handle device;
  std::unique_ptr<Meter> meter;
  const Peers *peers = nullptr;
  std::vector<Row> results;
};

ExitStatus run(const Request &request) {
  checkPeerNames(request);
  std::vector<Case> cases = chooseCases(request);
  if (!request.csv.empty()) {
    OutputFile writable(request.csv);
    std::error_code missing;
    if (std::filesystem::equivalent(request.csv, request.cases, missing))
      fail("--csv would overwrite the case file");
  }
  Benchmark benchmark(request);
  for (const Case &chosen : cases) {
    try {
      benchmark.run(chosen);
    } catch (const std::runtime_error &error) {
      fail(chosen.name, ": ", error.what());
    }
  }
  return benchmark.allCorrect ? Done : Wrong;
}

} // namespace

const Peers *gems::bench::loadPeers() {
#ifdef GEMS_PEERS_LIBRARY
  // Found as libgems is, through the program's run path.
  void *library = dlopen(GEMS_PEERS_LIBRARY, RTLD_NOW);
  void *peers = library ? dlsym(library, peersSymbol) : nullptr;
  if (!peers)
    fail("cannot load the peers (--no-peers runs without): ", dlerror());
  return static_cast<const Peers *>(peers);
#else
  return nullptr;
#endif
}

int main(int argc, char **argv) {
  // Keep freed host memory: faulting gigabytes in again for each case would
  // take longer than all the timing.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);

  Request request;
  CLI::App app("Times and checks gems on a list of cases.", "gems-bench");
  app.set_version_flag("--version", gems_version());
  app.footer(
      "Exit status: 0; 1 if a result was wrong; 2 if the run was refused "
      "or failed.");
  app.add_option("op", request.op)
      ->required()
      ->check(CLI::IsMember({"svd", "cumprod", "linear-recurrence", "call"}));
  app.add_option("--cases", request.cases, "A CSV file with a case a row")
      ->required();
  app.add_option("--csv", request.csv, "Write the results here");
  app.add_flag("--backward", request.backward, "Time a scan's backward pass");
  app.add_option("--regime", request.regimes,
                 "Only the cases of this regime; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--match", request.matches,
                 "Only the cases whose printed name has this text at the start "
                 "of a word; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--device", request.device, "cuda unless given")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  app.add_option("--module", request.modules,
                 "Load a module made by gems-compile; may be repeated")
      ->allow_extra_args(false);
  CLI::Option *entry = app.add_option("--entry", request.entry,
                                      "Force the entry with this label");
  app.add_flag("--all-entries", request.allEntries,
               "A row for every entry that accepts the case, the default first")
      ->excludes(entry);
  app.add_option("--entries", request.entryPrefix,
                 "A row for every entry whose label starts with this text, "
                 "and for the best of the others")
      ->excludes(entry);
  app.add_flag("--no-check", request.noCheck, "Time without checking results");
  CLI::Option *noPeers = app.add_flag("--no-peers", request.noPeers,
                                      "Time only gems and the copy");
  app.add_option("--peers", request.peers,
                 concat("Time only these peers, separated by commas: for svd ",
                        join(svdPeerNames, ", "), "; for cumprod ",
                        join(scanPeerNames, ", ")))
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(noPeers);
  app.add_flag("--once", request.once,
               "Execute and check once, untimed: for profilers and sanitizers");
  app.add_option("--seconds", request.seconds,
                 "The time to repeat each measurement for; 0.02 unless given")
      ->check(CLI::Range(0.0, 60.0));

  try {
    app.parse(argc, argv);
    return run(request);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? Done : Refused;
  } catch (const std::bad_alloc &) {
    std::fputs("gems-bench: out of host memory\n", stderr);
  } catch (const std::exception &error) {
    std::fprintf(stderr, "gems-bench: %s\n", error.what());
  }
  return Refused;
}
