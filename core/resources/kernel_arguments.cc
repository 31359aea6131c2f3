#include "core/resources/kernel_arguments.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/manifest/formats.h"
#include "core/resources/file.h"
#include "core/stack/grub.h"
#include "core/stack/grub_defaults.h"
#include "core/stack/modules.h"

namespace lockstep {
namespace {

// By name, the value part ("=pt", or nothing) of each time that it is given.
using Arguments = std::map<std::string, std::vector<std::string>>;

std::string ValueOf(string_view word) {
  return std::string(word.substr(std::min(word.find('='), word.size())));
}

Arguments Parse(string_view command_line) {
  Arguments arguments;
  for (const string_view word : Words(command_line)) {
    if (word == "--") break;  // the rest is init's
    arguments[KernelArgumentName(word)].push_back(ValueOf(word));
  }
  return arguments;
}

std::string Show(const std::string& name, const std::vector<std::string>& values) {
  if (values.empty()) return "no " + name;
  return absl::StrJoin(values, " ",
                       [&](std::string* out, const std::string& value) { *out += name + value; });
}

// What the command line has instead of what is wanted, or nothing. The kernel goes by the last of a
// name, so others of it may come first.
std::string Mismatch(const Arguments& wanted, string_view command_line) {
  Arguments found = Parse(command_line);
  std::vector<std::string> wrong;
  for (const auto& [name, values] : wanted) {
    const std::vector<std::string>& given = found[name];
    const bool met = values.empty()
                         ? given.empty()
                         : given.size() >= values.size() &&
                               std::equal(values.rbegin(), values.rend(), given.rbegin());
    if (!met) wrong.push_back(Show(name, given));
  }
  return absl::StrJoin(wrong, ", ");
}

// The names to remove, and the arguments to add.
std::pair<std::vector<std::string>, std::vector<std::string>> Split(
    const KernelArgumentsClaim& claim) {
  std::vector<std::string> drop;
  std::vector<std::string> add;
  for (const std::string& argument : claim.arguments) {
    argument.starts_with('-') ? drop.push_back(argument.substr(1)) : add.push_back(argument);
  }
  return {drop, add};
}

absl::Status PlanDropIn(const KernelArgumentsClaim& claim, Observer& observer,
                        Assessment& assessment) {
  auto [drop, add] = Split(claim);
  std::ranges::transform(drop, drop.begin(), KernelArgumentName);
  return ClaimOwnFile(claim.drop_in, GrubDropIn(drop, add), observer, assessment);
}

// Nothing happens until the next boot, which wrong arguments can wreck.
void PlanBootChange(const std::string& summary, decltype(Step::run) run, Assessment& assessment) {
  assessment.changes.push_back({.stage = Stage::kBoot,
                                .summary = summary,
                                .disruption = v1::DISRUPTION_REBOOT,
                                .action = Step{.run = std::move(run), .key = summary}});
}

// With ALL, grubby also sets what later kernels will inherit. It goes by exact spelling, and drops
// every argument of a name that it adds, so the entry's other ones are given again.
void PlanGrubby(const KernelArgumentsClaim& claim, const GrubEntry& entry, Assessment& assessment) {
  auto [drop, add] = Split(claim);
  std::vector<std::string> theirs;
  for (const string_view word : Words(entry.arguments)) {
    const std::string spelt(word.substr(0, word.find('=')));
    const auto names_it = [&](const std::vector<std::string>& arguments) {
      return std::ranges::count(arguments, KernelArgumentName(word), KernelArgumentName) > 0;
    };
    if (names_it(drop) && std::ranges::count(drop, spelt) == 0) drop.push_back(spelt);
    if (names_it(add) && std::ranges::count(add, word) == 0) theirs.emplace_back(word);
  }
  add.insert(add.begin(), theirs.begin(), theirs.end());
  Program grubby{.arguments = {kGrubby, "--update-kernel=ALL"}};
  if (!drop.empty()) grubby.arguments.push_back("--remove-args=" + absl::StrJoin(drop, " "));
  if (!add.empty()) grubby.arguments.push_back("--args=" + absl::StrJoin(add, " "));
  PlanBootChange(
      absl::StrCat("set ", absl::StrJoin(claim.arguments, " "), " with grubby"),
      [grubby](const Host&, HostWriter& writer) { return writer.programs->Require(grubby); },
      assessment);
}

// Returns what is wrong with the next boot, or nothing.
absl::StatusOr<std::string> AssessNextBoot(const KernelArgumentsClaim& claim,
                                           const Arguments& wanted, Observer& observer,
                                           Assessment& assessment) {
  const FileReader& files = observer.files();
  const absl::StatusOr<GrubEntry> entry = GrubDefaultEntry(files);
  if (!absl::IsNotFound(entry.status())) RETURN_IF_ERROR(entry.status());
  std::string wrong = entry.ok() ? Mismatch(wanted, entry->arguments) : "";
  if (!wrong.empty()) assessment.Drifted("GRUB's default entry has ", wrong);
  if (entry.ok() && !entry->is_from_defaults) {
    if (wrong.empty()) return wrong;
    if (!files.Exists(kGrubby))
      assessment.Obstructed("changing this boot entry needs grubby; install it");
    PlanGrubby(claim, *entry, assessment);
    return wrong;
  }
  if (!entry.ok() && !files.Exists(kGrubDefaults)) {
    assessment.Unknown("there is no GRUB here, so the next boot's arguments cannot be told");
    return wrong;
  }

  ASSIGN_OR_RETURN(const GrubArguments defaults, ReadGrubArguments(files));
  if (const std::string lost = Mismatch(wanted, defaults.text); !lost.empty()) {
    assessment.Drifted("GRUB's settings give ", lost,
                       defaults.last_reset.empty()
                           ? ""
                           : "; " + defaults.last_reset + " discards what comes before it");
    RETURN_IF_ERROR(PlanDropIn(claim, observer, assessment));
    if (wrong.empty()) wrong = lost;
  }
  if (entry.ok() && !wrong.empty()) {
    PlanBootChange(
        "regenerate GRUB's menu",
        [](const Host&, HostWriter& writer) { return RegenerateGrubMenu(writer); }, assessment);
  }
  return wrong;
}

}  // namespace

absl::StatusOr<std::string> ClaimKernelArguments(const KernelArgumentsClaim& claim,
                                                 Observer& observer, Assessment& assessment) {
  Arguments wanted;
  for (const std::string& argument : claim.arguments) {
    std::vector<std::string>& values = wanted[KernelArgumentName(argument)];
    if (!argument.starts_with('-')) values.push_back(ValueOf(argument));
  }
  Assessment next_boot{.id = assessment.id};
  absl::StatusOr<std::string> next_wrong =
      observer.diskless() ? "" : AssessNextBoot(claim, wanted, observer, next_boot);
  const bool next_boot_is_right = next_boot.state == v1::STATE_OK;
  assessment.Absorb(std::move(next_boot));
  if (!next_wrong.ok() || !observer.runs()) return next_wrong;

  const absl::StatusOr<std::string> running = observer.files().Read("/proc/cmdline");
  if (!running.ok()) assessment.Unknown(running.status().message());
  std::string wrong = running.ok() ? Mismatch(wanted, *running) : "";
  if (wrong.empty()) return next_wrong;
  if (!next_boot_is_right) {
    assessment.Drifted("the running kernel has ", wrong);
  } else if (!observer.diskless() &&
             BootedWith(observer.files(),
                        GrubDefaultEntry(observer.files()).value_or(GrubEntry()).sources)) {
    assessment.Drifted(
        "the running kernel has ", wrong,
        ", though it started after GRUB's menu was right; find what boots this machine instead");
  } else {
    assessment.AwaitsReboot("the running kernel has ", wrong, ", until a reboot");
  }
  return wrong;
}

absl::Status RegenerateGrubMenu(HostWriter& writer) {
  return writer.programs->Require(
      {.arguments = {"/usr/sbin/update-grub"}, .deadline = absl::Minutes(10)});
}

}  // namespace lockstep
