// What is chosen and what is permitted. tests/system/test_pytorch.py has the real installers.

#include "core/base/path.h"
#include "plugins/pytorch/builds.h"
#include "tests/unit/plugins/conformance.h"

namespace lockstep::sim {
namespace {

using pytorch::Build;
using pytorch::BuildChoice;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kSite = "/v/lib/python3.11/site-packages";

void PutDriver(MemoryMachine& machine, const std::string& version) {
  ASSERT_TRUE(
      machine.disk.MakeLink("/usr/lib/libnvidia-ml.so.1", "libnvidia-ml.so." + version).ok());
}

void PutTorch(MemoryMachine& machine, string_view version, string_view cuda) {
  machine.disk.Put(JoinPath(kSite, "torch/version.py"),
                   absl::StrCat("__version__ = '", version, "'\ncuda = ", cuda, "\n"));
}

// A conda that has PyTorch 2.3.1 for CUDA 12.0.
void PutConda(MemoryMachine& machine) {
  machine.disk.Put("/opt/site/conda", "");
  machine.disk.Put("/v/conda-meta/history", "# cmd: /opt/site/conda create -p /v\n");
  machine.programs["/opt/site/conda"] = [&machine](const Program& program) {
    if (program.arguments[1] == "search") {
      return SubprocessResult{0,
                              R"({"pytorch": [{"version": "2.3.1", "build": "cuda120_py311"}]})"};
    }
    if (std::ranges::count(program.arguments, "--offline") > 0)
      PutTorch(machine, "2.3.1", "'12.0'");
    return SubprocessResult{0, "{}"};
  };
}

INSTANTIATE_TEST_SUITE_P(Pytorch, Conformance,
                         testing::Values(Scenario{"replaced",
                                                  "pytorch: {/v: 2.3}",
                                                  [](MemoryMachine& machine) {
                                                    PutConda(machine);
                                                    PutTorch(machine, "2.2.0", "'12.0'");
                                                    machine.disk.Put(
                                                        "/v/conda-meta/pytorch-2.2.0-0.json", "");
                                                  },
                                                  {{"/v/conda-meta/history", "create"}}}),
                         testing::PrintToStringParamName());

std::string Best(const BuildChoice& choice, string_view release) {
  std::map<int, std::string> ranked;
  for (const std::string& name : pytorch::PublishedBuilds(*VersionSpec::Parse(release))) {
    if (const auto rank = choice.Rank(Build::In(name).value_or(Build{}))) ranked[*rank] = name;
  }
  return ranked.empty() ? "none" : ranked.begin()->second;
}

TEST(PytorchBuilds, TheNewestThatTheDriverFullySupportsIsChosen) {
  EXPECT_EQ(Best({.branch = 550}, "2.3"), "cu121");
  EXPECT_EQ(Best({.branch = 550}, "2.6.0"), "cu124");
  EXPECT_EQ(Best({.branch = 550}, "2.9"), "cu126");
  EXPECT_EQ(Best({.branch = 580}, "2.9"), "cu130");
  EXPECT_EQ(Best({.branch = 470}, "2.3"), "cu118");
  EXPECT_EQ(Best({.branch = 470}, "2.9"), "none");
  EXPECT_EQ(Best({.branch = 570}, "2.99"), "cu128");
  EXPECT_EQ(Best({}, "2.3"), "cu118");
  EXPECT_EQ(Best({.rocm = "6.1"}, "2.5"), "rocm6.1");
  EXPECT_EQ(Best({.rocm = "6.4"}, "2.6"), "rocm6.2.4");
  EXPECT_EQ(Best({.declared = Build{}, .branch = 550}, "2.3"), "cpu");
}

TEST(PytorchBuilds, AreReadFromEveryKindOfName) {
  for (const char* name : {"cu121", "2.3.0+cu121", "cuda121_py312h1_300", "cuda121py39h1_0",
                           "py3.12_cuda12.1_cudnn8.9.2_0"}) {
    EXPECT_EQ(Build::In(name), Build::Of(Build::Kind::kCuda, "12.1")) << name;
  }
  EXPECT_EQ(Build::In("2.3.0"), std::nullopt);
  EXPECT_EQ(Build::In("cuda"), std::nullopt);
}

TEST(Pytorch, ItsBuildIsJudgedByTheDriverAndTheManifest) {
  MemoryMachine machine;
  PutDriver(machine, "550.163.01");
  PutTorch(machine, "2.3.0+cu121", "'12.1'");
  EXPECT_EQ(Check(machine, "pytorch: {/v: 2.3}").state(), "ok");
  EXPECT_EQ(Check(machine, "pytorch: {/v: {version: 2.3, build: cu118}}").state(), "drifted");

  PutTorch(machine, "2.9.0", "None");
  EXPECT_EQ(Check(machine, "pytorch: {/v: 2.9}").state(), "ok");
  EXPECT_THAT(Check(machine, "pytorch: {/v: 2.9}").detail(), HasSubstr("cannot use a GPU"));

  PutTorch(machine, "2.9.0+cu130", "'13.0'");
  EXPECT_EQ(Check(machine, "pytorch: {/v: 2.9}").state(), "drifted");
  EXPECT_THAT(Check(machine, "pytorch: {/v: 2.9}").detail(), HasSubstr("needs driver 580"));
  machine.disk.Put("/usr/local/cuda-13.0/compat/libcuda.so.1", "");
  EXPECT_EQ(Check(machine, "pytorch: {/v: 2.9}").state(), "warning");
}

TEST(Pytorch, ATorchIsNotReplacedWhenTheDriverIsWhatDiffers) {
  MemoryMachine machine;
  PutConda(machine);
  PutTorch(machine, "2.9.0+cu130", "'13.0'");
  const auto enforce = [&](string_view driver) {
    const Outcome outcome = Enforce(
        machine,
        absl::StrCat("modes: {pytorch: enforce}\npytorch: {/v: 2.9}\ngpu: {driver: ", driver, "}"));
    return outcome.states().at("pytorch[/v]");
  };
  PutDriver(machine, "550.163.01");
  EXPECT_EQ(enforce("580"), "drifted");
  PutDriver(machine, "580.65.06");
  EXPECT_EQ(enforce("550"), "warning");
}

TEST(Pytorch, AddingIsHarmlessAndReplacingIsNot) {
  MemoryMachine machine;
  PutConda(machine);
  EXPECT_EQ(Apply(machine, "pytorch: {/v: 2.3}").state(), "ok");
  const Outcome outcome = Apply(machine, "pytorch: {/v: 2.4}");
  EXPECT_EQ(outcome.state(), "blocked");
  EXPECT_THAT(outcome.changes, IsEmpty());
}

TEST(Pytorch, RootRunsNothingThatAUserCanChange) {
  MemoryMachine machine;
  PutConda(machine);
  ASSERT_TRUE(machine.disk.MakeDirectory(kSite, {.owner = 1500}).ok());
  const Outcome outcome = Apply(machine, "pytorch: {/v: 2.3}");
  EXPECT_THAT(outcome.detail(), HasSubstr("as root what user 1500 can change"));
  EXPECT_THAT(outcome.changes, IsEmpty());
}

TEST(Pytorch, RootPassesOverACondaThatAUserCanChange) {
  for (const FileAttributes& attributes : {FileAttributes{.owner = 1500}, {.mode = 0757}}) {
    for (const char* path : {"/opt/site/conda", "/opt/site"}) {
      MemoryMachine machine;
      PutConda(machine);
      ASSERT_TRUE(machine.disk.SetAttributes(path, attributes).ok());
      const auto conda = std::exchange(machine.programs["/opt/site/conda"], [](const Program&) {
        ADD_FAILURE() << "it ran";
        return SubprocessResult{};
      });
      EXPECT_THAT(Apply(machine, "pytorch: {/v: 2.3}").detail(),
                  HasSubstr(absl::StrCat("others can change through ", path, ";")));

      machine.disk.Put("/usr/bin/conda", "");
      machine.programs["/usr/bin/conda"] = conda;
      EXPECT_EQ(Apply(machine, "pytorch: {/v: 2.3}").state(), "ok");
    }
  }
}

TEST(Pytorch, RootRunsNoPythonThatAVenvTakesFromAUser) {
  MemoryMachine machine;
  machine.disk.Put("/v/pyvenv.cfg", "home = /home/ada\n");
  machine.disk.Put("/home/ada/python", "");
  ASSERT_TRUE(machine.disk.MakeDirectory(kSite, {}).ok());
  ASSERT_TRUE(machine.disk.MakeLink("/v/bin/python", "/home/ada/python").ok());
  ASSERT_TRUE(machine.disk.SetAttributes("/home/ada", {.owner = 1500}).ok());
  EXPECT_THAT(Apply(machine, "pytorch: {/v: 2.3}").detail(),
              HasSubstr("root would run /v/bin/python, which others can change through /home/ada"));
}

TEST(Pytorch, RootRunsNothingThatAGroupCanChange) {
  MemoryMachine machine;
  PutConda(machine);
  ASSERT_TRUE(machine.disk.MakeDirectory("/v/bin", {.mode = 0775, .group = 1500}).ok());
  const Outcome outcome = Apply(machine, "pytorch: {/v: 2.3}");
  EXPECT_THAT(outcome.detail(), HasSubstr("as root what others can change through /v/bin"));
  EXPECT_THAT(outcome.changes, IsEmpty());
}

TEST(Pytorch, ADirectoryThatIsNoEnvironmentIsLeftAlone) {
  MemoryMachine machine;
  machine.disk.Put("/v/thesis.tex", "");
  const Outcome outcome = Apply(machine, "pytorch: {/v: 2.3}");
  EXPECT_THAT(outcome.detail(), HasSubstr("neither a venv nor a conda environment"));
  EXPECT_THAT(outcome.changes, IsEmpty());
}

}  // namespace
}  // namespace lockstep::sim
