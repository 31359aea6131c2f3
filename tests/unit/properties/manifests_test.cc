// What holds for any manifest, tried on random ones.

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "core/manifest/revision.h"
#include "tests/sim/local_run.h"
#include "tests/unit/properties/dice.h"

namespace lockstep::sim {
namespace {

using testing::IsEmpty;
using Words = std::initializer_list<const char*>;

// A section with some of `keys`, each with one of `values`; or nothing.
std::string Section(Dice& dice, string_view name, Words keys, Words values) {
  std::vector<std::string> entries;
  for (const char* key : keys) {
    if (dice.OneIn(2)) entries.push_back(absl::StrCat(key, ": ", dice.Among(values)));
  }
  return entries.empty() ? "" : absl::StrCat(name, ": {", absl::StrJoin(entries, ", "), "}\n");
}

std::string Settings(Dice& dice) {
  std::string yaml = dice.Among({"memlock: unlimited\n", "memlock: 64GiB\n", ""});
  yaml += Section(dice, "files", {"/etc/a", "/etc/b", "/srv/c/d"},
                  {"{content: x}", "{content: y, mode: 600}", "{content: x, restart: a}", "absent",
                   "{link: /etc/z}", "{state: directory, owner: 5}"});
  yaml += Section(dice, "packages", {"p1", "q1", "r1"},
                  {"present", "absent", "1.0", "2.0", "{hold: on}"});
  yaml += Section(dice, "services", {"b", "c"},
                  {"{state: running, unmask: on}", "stopped", "masked",
                   R"({drop_ins: {n: "[Service]\nNice=1\n"}})"});
  yaml += Section(dice, "sysctl", {"vm.a", "vm.b"}, {"0", "1"});
  return yaml + Section(dice, "kernel", {"args"}, {"[a=1]", "[a=2, b]", "[-quiet]"});
}

// All that a node would get, or that it gets nothing.
std::string Merged(const std::vector<std::string>& documents) {
  const LayerSet set = LayersOf(absl::StrJoin(documents, "---\n"));
  Diagnostics diagnostics;
  const auto desired = MergeFor(set.layers, set.attachments, "n", {}, {}, diagnostics);
  if (!desired) return "";
  std::string text;
  google::protobuf::TextFormat::PrintToString(desired->manifest, &text);
  for (const auto& [id, setting] : desired->settings) {
    absl::StrAppend(&text, id, " ", setting.mode);
    for (const MergedValue& value : setting.values) absl::StrAppend(&text, " ", value.layer);
  }
  return text;
}

TEST(Merging, IgnoresTheOrderOfFiles) {
  Dice dice;
  int merged = 0;
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> documents;
    for (const char* name : {"a", "b", "c", "d"}) {
      const std::string head = absl::Substitute("name: $0\npriority: $1\n", name, dice.Below(8));
      documents.push_back(head + dice.Among({"mode: audit\n", "mode: enforce\n"}));
      documents.back() += Settings(dice);
    }
    const std::string first = Merged(documents);
    merged += first.empty() ? 0 : 1;
    std::ranges::shuffle(documents, dice.engine());
    ASSERT_EQ(Merged(documents), first) << absl::StrJoin(documents, "---\n");
  }
  EXPECT_GT(merged, 50) << "too few merge";
  EXPECT_LT(merged, 200) << "none has a tie";
}

void SetUpAtRandom(Dice& dice, MemoryMachine& machine) {
  machine.disk.Put("/etc/default/grub", "GRUB_CMDLINE_LINUX='a=3 quiet'\n");
  machine.InstallGrub();
  machine.Boot();
  for (const char* name : {"p1", "q1", "r1"}) {
    for (const char* version : {"1.0-1", "2.0-1"})
      machine.apt.Offer({.name = name, .version = version});
    if (dice.OneIn(2)) machine.apt.Install({.name = name}).held = dice.OneIn(2);
  }
  for (const char* unit : {"a.service", "b.service", "c.service", "slurmd.service"}) {
    machine.systemd.Define(unit);
    ASSERT_TRUE(dice.OneIn(2) || machine.systemd.Do(UnitWriter::Verb::kStart, unit).ok());
  }
  for (const char* path : {"/proc/sys/vm/a", "/proc/sys/vm/b", "/etc/a"})
    machine.disk.Put(path, dice.Among({"0\n", "1\n"}));
  machine.disk.Put("/etc/sysctl.conf", dice.Among({"", "vm.a = 7\n"}));
}

// Each manifest meets the machine as the one before has left it.
TEST(Applying, LeavesAllInOrderAndNothingForASecondTime) {
  Dice dice;
  for (int round = 0; round < 60; ++round) {
    MemoryMachine machine;
    SetUpAtRandom(dice, machine);
    std::string story;
    for (int step = 0; step < 4; ++step) {
      const std::string yaml = Settings(dice);
      SCOPED_TRACE(story += "\nthen:\n" + yaml);
      Apply(machine, yaml, v1::DISRUPTION_REBOOT);
      machine.Boot();
      const Outcome checked = Check(machine, yaml);
      for (const auto& [id, result] : checked.results) {
        // To replace a link by what has no content is left to people.
        if (absl::StrContains(result.detail(), "name the real path")) continue;
        ASSERT_EQ(result.state(), v1::STATE_OK) << id << ": " << result.detail();
      }
      ASSERT_THAT(Apply(machine, yaml, v1::DISRUPTION_REBOOT).changes, IsEmpty());
    }
  }
}

}  // namespace
}  // namespace lockstep::sim
