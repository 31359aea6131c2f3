#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "plugins/pytorch/installer.h"

namespace lockstep::pytorch {
namespace {

using Arguments = std::vector<std::string>;
using Json = nlohmann::json;

// What is at a JSON pointer, or null.
Json At(const Json& json, const char* pointer) {
  const Json::json_pointer place(pointer);
  return json.contains(place) ? json[place] : Json();
}

std::string TextAt(const Json& json, const char* pointer) {
  const Json value = At(json, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

// The programs that may keep this environment, the likeliest first.
absl::StatusOr<Arguments> Candidates(const Order& order, const Owner& owner) {
  if (IsCondaProgram(order.setting.python())) return Arguments{order.setting.python()};
  const std::string& prefix = order.environment.path;
  ASSIGN_OR_RETURN(const std::string history,
                   owner.files().ReadOrEmpty(JoinPath(prefix, "conda-meta/history")));
  Arguments programs;
  Arguments names;
  for (string_view line : Lines(history)) {
    if (!absl::ConsumePrefix(&line, "# cmd:") || Words(line).empty()) continue;
    const string_view program = Words(line).front();
    if (!IsCondaProgram(program)) continue;
    if (program[0] == '/') programs.emplace_back(program);
    names.emplace_back(BaseName(program));
  }
  names.insert(names.end(), {"micromamba", "mamba", "conda"});
  // An environment is an installation of conda, or often lies in the envs folder of one.
  Arguments roots = {prefix, JoinPath(owner.home(), ".local"), "/usr/local", "/usr", "/opt/conda"};
  if (BaseName(Parent(prefix)) == "envs") roots.emplace(roots.begin(), Parent(Parent(prefix)));
  for (const std::string& name : names) {
    for (const std::string& root : roots) programs.push_back(absl::StrCat(root, "/bin/", name));
  }
  return programs;
}

class Conda final : public Installer {
 public:
  Conda(const Order& order, const Owner& owner, std::string program)
      : order_(order), owner_(owner), program_(std::move(program)) {}

  absl::Status Create() override {
    // This is all that an empty environment is, to each of the programs.
    const std::string records = JoinPath(order_.environment.path, "conda-meta");
    RETURN_IF_ERROR(owner_.Require(owner_.Command({"/bin/mkdir", "-p", records})));
    return owner_.Require(owner_.Command({"/bin/touch", JoinPath(records, "history")}));
  }

  absl::StatusOr<std::vector<Offer>> Offers() override {
    ASSIGN_OR_RETURN(const Json found, Ask(Command({"search", "pytorch"})));
    std::vector<Offer> offers;
    // As conda lists them, or as mamba does.
    for (const Json& package : At(found, found.contains("pytorch") ? "/pytorch" : "/result/pkgs")) {
      const std::string version = TextAt(package, "/version");
      const std::string build = TextAt(package, "/build");
      // The rest of a build's name is for the solver to choose, by the environment's Python.
      for (const string_view word : absl::StrSplit(build, '_')) {
        if (!Build::In(word)) continue;
        Offer offer{version, Build::In(word),
                    absl::StrCat("pytorch ", version, " *", word.substr(0, word.find("py")), "*")};
        if (std::ranges::count(offers, offer) == 0) offers.push_back(std::move(offer));
        break;
      }
    }
    return offers;
  }

  absl::StatusOr<Download> Fetch(const Offer& offer) override {
    ASSIGN_OR_RETURN(const Json plan, Ask(Installation(offer.handle, "--dry-run")));
    Download download{offer.handle};
    for (const Json& package : At(plan, "/actions/LINK"))
      download.packages[CanonicalName(TextAt(package, "/name"))] = TextAt(package, "/version");
    for (const Json& package : At(plan, "/actions/UNLINK"))
      download.packages[CanonicalName(TextAt(package, "/name"))] = "";
    RETURN_IF_ERROR(owner_.Require(Installation(offer.handle, "--download-only")));
    return download;
  }

  absl::Status Install(const std::string& spec) override {
    Program install = Installation(spec, "--offline");
    RETURN_IF_ERROR(owner_.Require(install));
    // conda goes by its records, and takes a torch whose files are damaged for done.
    ASSIGN_OR_RETURN(const Environment now,
                     Environment::Read(owner_.files(), order_.environment.path));
    if (std::ranges::any_of(now.torches, [&](const Torch& torch) {
          return torch.build && order_.version.Matches(torch.version);
        })) {
      return absl::OkStatus();
    }
    install.arguments.emplace_back("--force-reinstall");
    return owner_.Require(install);
  }

 private:
  Program Command(Arguments arguments, const Arguments& environment = {}) const {
    arguments.insert(arguments.begin(), program_);
    if (order_.setting.from_case() != v1::Pytorch::FROM_NOT_SET) {
      const v1::Pytorch& setting = order_.setting;
      arguments.insert(arguments.end(),
                       {"--override-channels", "--channel",
                        setting.has_index() ? setting.index() : "file://" + setting.folder()});
    }
    return owner_.Command(std::move(arguments), environment);
  }

  // The solver would ask the loaded driver, which an image lacks and a reboot may replace.
  Program Installation(const std::string& spec, const char* manner) const {
    const Build build = Build::In(spec.substr(spec.find('*') + 1)).value_or(Build{});
    return Command(
        {"install", "--yes", manner, "--prefix", order_.environment.path, spec},
        {"CONDA_OVERRIDE_CUDA=" + (build.kind == Build::Kind::kCuda ? build.version : "")});
  }

  absl::StatusOr<Json> Ask(Program program) const {
    program.arguments.emplace_back("--json");
    ASSIGN_OR_RETURN(const SubprocessResult result, owner_.Run(program));
    // Warnings may come before and after it.
    const std::string text = "\n" + result.output;
    const size_t start = std::min(text.find("\n{"), text.size());
    Json answer = Json::parse(text.substr(start, text.rfind('}') + 1 - start), nullptr, false);
    if (result.exit_code == 0 && answer.is_object()) return answer;
    std::string reason = TextAt(answer, "/message");
    if (reason.empty()) reason = TextAt(answer, "/solver_problems/0");
    if (reason.empty()) reason = TextAt(answer, "/log_history/0/message");
    if (reason.empty()) reason = result.output;
    return absl::FailedPreconditionError(absl::StrCat(
        BaseName(program_), " says: ", Abbreviate(absl::StrJoin(Words(reason), " "), 400)));
  }

  const Order& order_;
  const Owner& owner_;
  const std::string program_;
};

}  // namespace

bool IsCondaProgram(string_view path) {
  const string_view name = BaseName(path);
  return name == "conda" || name == "mamba" || name == "micromamba";
}

absl::StatusOr<std::unique_ptr<Installer>> NewConda(const Order& order, const Owner& owner) {
  ASSIGN_OR_RETURN(const Arguments programs, Candidates(order, owner));
  absl::Status distrust;
  for (const std::string& program : programs) {
    if (!owner.files().Exists(program)) continue;
    const absl::Status vetted = owner.Vet(program);
    if (vetted.ok()) return std::make_unique<Conda>(order, owner, program);
    distrust.Update(vetted);
  }
  RETURN_IF_ERROR(distrust);
  return absl::NotFoundError(
      "found no micromamba, mamba or conda; install one, and give its path as \"python\"");
}

}  // namespace lockstep::pytorch
