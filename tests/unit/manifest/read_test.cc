#include <gmock/gmock.h>

#include "core/manifest/revision.h"
#include "plugins/plugins.h"
#include "tests/sim/manifests.h"

namespace lockstep::sim {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string ErrorsIn(string_view yaml, const Attachments& attachments = {}) {
  Diagnostics diagnostics;
  const LayerSet set = ReadYaml(yaml, diagnostics, attachments);
  if (!diagnostics.has_errors()) LintLayers(set, Validate, diagnostics);
  return std::string(diagnostics.ToStatus().message());
}

TEST(Read, Case25ScalarsStayTextAndModesAreOctal) {
  for (
      const char* yaml :
      {R"(
name: a
gpu: {cuda: 12.10, driver: 550.90}
files: {/etc/a: {mode: 644}, /etc/b: {mode: 0644}, /scratch: {state: directory, mode: 1777}})",
       R"({"name": "a", "gpu": {"cuda": 12.10, "driver": 550.90}, "files": {"/etc/a": {"mode": 644},
 "/etc/b": {"mode": "0o644"}, "/scratch": {"state": "directory", "mode": 1777}}})"}) {
    const v1::Manifest manifest = DesiredOf(yaml).manifest;
    EXPECT_EQ(manifest.gpu().cuda(), "12.10");
    EXPECT_EQ(manifest.gpu().driver(), "550.90");
    EXPECT_EQ(manifest.files().at("/etc/a").mode(), 0644);
    EXPECT_EQ(manifest.files().at("/etc/b").mode(), 0644);
    EXPECT_EQ(manifest.files().at("/scratch").mode(), 01777);
  }
  EXPECT_THAT(ErrorsIn("name: a\nfiles:\n  /a: {mode: 999}"),
              HasSubstr("m.yaml:3:14: \"999\" is not a file mode"));
}

TEST(Read, NamesThePlaceAndTheLikelyKey) {
  EXPECT_EQ(ErrorsIn("name: a\ngpu:\n  drivr: 550"),
            R"(m.yaml:3:3: unknown key "drivr" (did you mean "driver"?))");
}

TEST(Read, ShowsEveryMistakeAtOnce) {
  const std::string errors =
      ErrorsIn("mode: enforced\npriority: high\npackages:\n  curl: latest\n  vim:\n");
  for (const char* place :
       {"m.yaml:1:7:", "m.yaml:2:11:", "m.yaml:4:9:", "m.yaml:5:3:", "no name"}) {
    EXPECT_THAT(errors, HasSubstr(place));
  }
}

TEST(Read, RefusesWithTheCause) {
  const std::vector<std::pair<string_view, string_view>> cases = {
      {"memlock: unlimited\nmemlock: 1G", "3:1: repeated key \"memlock\" (first on line 2)"},
      {"services: {a: running, a.service: stopped}", "means the same as"},
      {"gpu:\n\tdriver: 550", "spaces, not tabs"},
      {"gpu:\n  driver:\u00a0550\n  cuda: 12", "3:10: a non-breaking space follows this key"},
      {"gpu:\n  driver: >=550", "in quotes"},
      {"packages: [curl]", "takes a map"},
      {"memlock:", "has no value"},
      {"files: {/a: {content: x, link: /b}}", "exclude each other"},
      {"files: {/a: {content: x, state: absent}}", "contradicts"},
      {"files: {/a: {source: gone}}", "there is no gone"},
      {"files: {/a: {content: !vault x}}", "tag"},
      {"files: {/a: absent, /a/b: {content: x}}", "lies in /a"},
      {"files: {/proc/sys/x: {content: x}}", "sysctl"},
      {"files: {/a: {needs: [\"files[/b]\"]}}", "no layer sets"},
      {R"(files: {/a: {needs: ["files[/b]"]}, /b: {needs: ["files[/a]"]}})", "circle"},
      {"modes: {flies: audit}", "did you mean \"files\""},
      {"repositories: {a: {key: k}}", "has no url"},
      {"repositories: {a: {url: \"https://h/\", key: k}}", "not an OpenPGP public key"},
      {"services: {a: {drop_ins: {x: \"Nice=1\"}}}", "would ignore"},
      {"repositories: {a: 'https://h/x', b: 'https://h/x/'}", "the same repository"},
      {"services: {a: {disruption: none}}", "has no state"},
      {"when: {os: x}\nfiles: {/a: {content: x}}\n--- {name: b, files: {/a: {sensitive: on}}}",
       "cannot guard"},
      {"when: {role: a}", "unknown fact"},
      {"when: {os: debian}\nfiles: {/a: {content: x, sensitive: on}}", "cannot guard"},
      {"match: {node: \"gpu[3-1]\"}", "not a host list"},
      {"schema: 2", "upgrade Lockstep"},
      {"description: caf\xe9 au lait", "UTF-8"},
  };
  for (const auto& [yaml, cause] : cases) {
    EXPECT_THAT(ErrorsIn(absl::StrCat("name: a\n", yaml), {{"k", "text"}}),
                HasSubstr(std::string(cause)))
        << yaml;
  }
}

TEST(Read, AcceptsWhatPeopleType) {
  const v1::Manifest manifest = DesiredOf(
                                    "\xef\xbb\xbf"
                                    "name: a\r\nmode: Enforce\r\nx-base: &base {mode: 600, "
                                    "sensitive: Yes}\r\nkernel:\r\nsysctl:\r\n"
                                    "gpu: {cuda: v12.4}\r\nservices: {chrony: true, cups: Off}\r\n"
                                    "files:\r\n  /a:\r\n    <<: *base\r\n    mode: 640\r\n    "
                                    "restart: chrony\r\n    content: |\r\n      x\r\n---\r\n")
                                    .manifest;
  EXPECT_EQ(manifest.gpu().cuda(), "12.4");
  EXPECT_EQ(manifest.services().at("chrony").state(), v1::Service::STATE_RUNNING);
  EXPECT_EQ(manifest.services().at("cups").state(), v1::Service::STATE_STOPPED);
  const v1::File& file = manifest.files().at("/a");
  EXPECT_EQ(file.mode(), 0640);
  EXPECT_TRUE(file.sensitive());
  EXPECT_EQ(file.content(), "x\n");
  EXPECT_EQ(file.restart(0), "chrony");
}

TEST(Read, AcceptsUtf16WithOrWithoutItsMark) {
  std::string wide;
  for (const char c : string_view("name: a\nos: debian-12\n")) wide += std::string{c, '\0'};
  EXPECT_EQ(DesiredOf(wide).manifest.os(0), "debian-12");
  EXPECT_EQ(DesiredOf("\xff\xfe" + wide).manifest.os(0), "debian-12");
}

TEST(Read, StopsAtItsLimits) {
  EXPECT_THAT(ErrorsIn("x-a: " + std::string(100'000, '[')), HasSubstr("64 levels"));
  std::string bomb = "x-0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i)
    absl::StrAppend(&bomb, "x-", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
  EXPECT_THAT(ErrorsIn(bomb), HasSubstr("a million values"));
  EXPECT_THAT(ErrorsIn("x-a: &a [*a]"), HasSubstr("no anchor"));
}

TEST(Read, KeepsSensitiveContentOutOfTheStoredLayer) {
  const LayerSet set = LayersOf("name: a\nfiles: {/a: {content: hunter2, sensitive: on}}");
  EXPECT_THAT(set.layers[0].SerializeAsString(), Not(HasSubstr("hunter2")));
  EXPECT_EQ(set.attachments.at(AttachmentsOf(set.layers[0]).at(0)), "hunter2");
}

}  // namespace
}  // namespace lockstep::sim
