#include <algorithm>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "plugins/pytorch/installer.h"

namespace lockstep::pytorch {
namespace {

using Arguments = std::vector<std::string>;

constexpr const char* kPrintVersionModule =
    "import sys, zipfile; print(zipfile.ZipFile(sys.argv[1]).read('torch/version.py').decode())";

// The words after `heading`, on the line that starts with it.
std::vector<std::string> WordsAfter(string_view heading, string_view output) {
  for (string_view line : Lines(output)) {
    if (absl::ConsumePrefix(&line, heading))
      return absl::StrSplit(line, absl::ByAnyChar(", "), absl::SkipEmpty());
  }
  return {};
}

class Pip final : public Installer {
 public:
  Pip(const Order& order, const Owner& owner, std::string scratch)
      : order_(order), owner_(owner), scratch_(std::move(scratch)) {}

  absl::Status Create() override {
    const std::string python =
        order_.setting.has_python() ? order_.setting.python() : "/usr/bin/python3";
    return WithRemedy(
        owner_.Require(owner_.Command({python, "-m", "venv", order_.environment.path})));
  }

  absl::StatusOr<std::vector<Offer>> Offers() override {
    if (!order_.environment.distributions.contains("pip"))  // uv, for one, leaves it out
      RETURN_IF_ERROR(WithRemedy(owner_.Require(Python({"-m", "ensurepip"}))));
    std::vector<Offer> offers;
    std::string complaint;
    for (const std::string& index : Indexes()) {
      ASSIGN_OR_RETURN(const SubprocessResult listing,
                       owner_.Run(From(index, {"index", "versions", "torch"})));
      if (listing.exit_code != 0) complaint = Complaint(listing);
      for (const std::string& version : WordsAfter("Available versions:", listing.output))
        offers.push_back({version, Build::In(version), index});
    }
    if (offers.empty() && !complaint.empty())
      return absl::NotFoundError("pip finds no torch for this Python: " + complaint);
    return offers;
  }

  absl::StatusOr<Download> Fetch(const Offer& offer) override {
    const std::string& index = offer.handle;
    RETURN_IF_ERROR(Save(index, {"--no-deps", "torch===" + offer.version}));
    ASSIGN_OR_RETURN(const Arguments saved, Wheels());
    if (saved.size() != 1) return absl::UnknownError("pip saved no wheel of torch in " + scratch_);
    Download download{JoinPath(scratch_, saved.front())};
    if (absl::Status fit = CheckBuild(download.handle); !fit.ok()) {
      RETURN_IF_ERROR(owner_.writer().files->Remove(download.handle));
      return fit;
    }
    RETURN_IF_ERROR(SaveDependencies(index, download.handle));
    ASSIGN_OR_RETURN(const Arguments wheels, Wheels());
    for (const std::string& wheel : wheels) {
      const std::pair<string_view, string_view> parts = absl::StrSplit(wheel, '-');
      download.packages.emplace(CanonicalName(parts.first), parts.second);
    }
    return download;
  }

  absl::Status Install(const std::string& wheel) override {
    const auto install = [&](Arguments arguments) {
      arguments.insert(arguments.begin(),
                       {"install", "--no-index", "--find-links", scratch_, wheel});
      return owner_.Require(Command(std::move(arguments)));
    };
    // pip takes a torch of the same version for done, and cannot remove one that has no RECORD.
    const std::pair<string_view, std::string> parts = absl::StrSplit(BaseName(wheel), '-');
    const auto old = order_.environment.distributions.find("torch");
    if (old == order_.environment.distributions.end()) return install({});
    const bool removable = std::ranges::any_of(order_.environment.sites, [&](const auto& site) {
      return owner_.files().Exists(absl::StrCat(site, "/torch-", old->second, ".dist-info/RECORD"));
    });
    if (old->second == parts.second)
      RETURN_IF_ERROR(
          install({"--no-deps", removable ? "--force-reinstall" : "--ignore-installed"}));
    return install({});
  }

 private:
  static absl::Status WithRemedy(const absl::Status& status) {
    if (status.ok() || absl::IsPermissionDenied(status)) return status;
    return absl::UnknownError(
        absl::StrCat(status.message(),
                     "; a venv needs a Python with venv and ensurepip, such as python3-venv's"));
  }

  // Where pip says why an index gave nothing, that is in a warning before its last line.
  static std::string Complaint(const SubprocessResult& result) {
    const std::vector<string_view> lines = Lines(Trim(result.output));
    for (const string_view line : lines) {
      for (const char* cause : {"broken by", "Could not fetch"}) {
        if (const size_t at = line.find(cause); at != string_view::npos)
          return Abbreviate(line.substr(at), 300);
      }
    }
    return lines.empty() ? "it said nothing" : std::string(lines.back());
  }

  // An empty one stands for the folder, or for pip's own configuration.
  std::set<std::string> Indexes() const {
    std::set<std::string> indexes;
    for (const std::string& name : order_.setting.has_build() ? Arguments{order_.setting.build()}
                                                              : PublishedBuilds(order_.version)) {
      if (const std::optional<Build> build = Build::In(name); build && order_.builds.Rank(*build))
        indexes.insert(absl::StrReplaceAll(order_.setting.index(), {{kBuildPlaceholder, name}}));
    }
    return indexes;
  }

  // /tmp is often too small for these wheels.
  Program Python(Arguments arguments) const {
    arguments.insert(arguments.begin(), {JoinPath(order_.environment.path, "bin/python"), "-I"});
    return owner_.Command(std::move(arguments), {"TMPDIR=" + scratch_, "PIP_USER=0"});
  }

  Program Command(Arguments arguments) const {
    arguments.insert(arguments.begin(), {"-m", "pip", "--no-input", "--disable-pip-version-check",
                                         "--cache-dir", JoinPath(scratch_, "cache")});
    arguments.emplace_back("--only-binary=:all:");
    return Python(std::move(arguments));
  }

  Program From(const std::string& index, Arguments arguments) const {
    if (!index.empty()) arguments.insert(arguments.end(), {"--index-url", index});
    if (order_.setting.has_folder())
      arguments.insert(arguments.end(), {"--no-index", "--find-links", order_.setting.folder()});
    return Command(std::move(arguments));
  }

  absl::Status Save(const std::string& index, Arguments requirements) const {
    requirements.insert(requirements.begin(), {"download", "--dest", scratch_});
    return owner_.Require(From(index, std::move(requirements)));
  }

  // Only those that the environment lacks. pip before 22.2 cannot tell which, and saves them all.
  absl::Status SaveDependencies(const std::string& index, const std::string& wheel) const {
    ASSIGN_OR_RETURN(const SubprocessResult trial,
                     owner_.Run(From(index, {"install", "--dry-run", wheel})));
    if (absl::StrContains(trial.output, "no such option: --dry-run")) return Save(index, {wheel});
    if (trial.exit_code != 0)
      return absl::UnknownError("pip cannot resolve what torch needs: " + Complaint(trial));
    Arguments requirements = {"--no-deps"};
    for (std::string package : WordsAfter("Would install", trial.output)) {
      const size_t dash = package.rfind('-');
      if (dash != std::string::npos && package.substr(0, dash) != "torch")
        requirements.push_back(package.replace(dash, 1, "=="));
    }
    return requirements.size() > 1 ? Save(index, std::move(requirements)) : absl::OkStatus();
  }

  absl::StatusOr<Arguments> Wheels() const {
    ASSIGN_OR_RETURN(Arguments names, owner_.files().List(scratch_));
    std::erase_if(names, [](const std::string& name) { return !name.ends_with(".whl"); });
    return names;
  }

  // Many wheels do not have their build in their name.
  absl::Status CheckBuild(const std::string& wheel) const {
    ASSIGN_OR_RETURN(const SubprocessResult module,
                     owner_.Run(Python({"-c", kPrintVersionModule, wheel})));
    if (module.exit_code != 0)
      return absl::UnknownError(absl::StrCat("cannot read ", wheel, ": ", Complaint(module)));
    ASSIGN_OR_RETURN(const Torch torch, ParseVersionModule(module.output, wheel));
    const Build build = torch.build.value_or(Build{});
    if (order_.builds.Rank(build)) return absl::OkStatus();
    return absl::FailedPreconditionError("it is built for " + build.ToString());
  }

  const Order& order_;
  const Owner& owner_;
  const std::string scratch_;
};

}  // namespace

std::unique_ptr<Installer> NewPip(const Order& order, const Owner& owner, std::string scratch) {
  return std::make_unique<Pip>(order, owner, std::move(scratch));
}

}  // namespace lockstep::pytorch
