#include <gmock/gmock.h>

#include "core/catalog/version.h"
#include "core/manifest/formats.h"
#include "core/manifest/host_list.h"
#include "core/manifest/match.h"
#include "core/manifest/result_ids.h"
#include "core/manifest/schema.h"
#include "proto/fleet.pb.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

bool Matches(string_view spec, string_view version) {
  return VersionSpec::Parse(spec).value().Matches(version);
}

TEST(Version, MatchesByWholeComponents) {
  EXPECT_TRUE(Matches("550", "550.163.01"));
  EXPECT_TRUE(Matches("R550", "550.163.01"));
  EXPECT_TRUE(Matches("550.90", "550.90.07"));
  EXPECT_TRUE(Matches("550.90.7", "550.90.07-0ubuntu1"));
  EXPECT_TRUE(Matches("2.3.*", "2.3.0+cu121"));
  EXPECT_FALSE(Matches("550.90", "550.9"));
  EXPECT_FALSE(Matches("550.9", "550.90.07"));
  EXPECT_FALSE(Matches("12.10", "12.1"));
  EXPECT_FALSE(Matches("2.0", "2.0~rc1"));
  EXPECT_FALSE(Matches("2.3.0", "2.3.0a0+git"));
}

TEST(Version, RangesCombine) {
  EXPECT_TRUE(Matches(">=550.90, <551", "550.120"));
  EXPECT_FALSE(Matches(">=550.90, <551", "550.54.15"));
  EXPECT_FALSE(Matches(">=550.90 <551", "551.1"));
  EXPECT_TRUE(Matches("<=550", "550.163.01"));
  EXPECT_FALSE(Matches(">550", "550.163.01"));
  EXPECT_FALSE(Matches("550, !=550.54", "550.54.15"));
}

TEST(Version, Case08NoEpochMatchesAnyEpoch) {
  EXPECT_TRUE(Matches("550.90.07-1.el9", "3:550.90.07-1.el9"));
  EXPECT_TRUE(Matches("3:550.90.07", "3:550.90.07-1.el9"));
  EXPECT_TRUE(Matches("0:1.2", "1.2-1"));
  EXPECT_FALSE(Matches("2:550.90.07", "3:550.90.07-1.el9"));
  EXPECT_FALSE(Matches("<2", "1:3.0"));
}

TEST(Version, OrdersAsDpkgDoes) {
  const std::vector<string_view> rising = {
      "1.0~rc1", "1.0",   "1.0-1~bpo", "1.0-1", "1.0-1+b1",
      "1.0a",    "1.0+x", "1.9",       "1.10",  "99999999999999999999",
      "1:0.1"};
  for (size_t i = 1; i < rising.size(); ++i) {
    EXPECT_LT(CompareVersions(rising[i - 1], rising[i]), 0) << rising[i];
    EXPECT_GT(CompareVersions(rising[i], rising[i - 1]), 0) << rising[i];
  }
}

TEST(Version, RefusesWhatIsNone) {
  for (const char* bad : {"", "latest", ">=", "12,4", "12.", "1..2", "550 535", "1;rm"}) {
    EXPECT_FALSE(VersionSpec::Parse(bad).ok()) << bad;
  }
}

TEST(Formats, HaveOneSpelling) {
  EXPECT_EQ(Canonical(v1::FORMAT_PATH, "/etc//a/./b/").value(), "/etc/a/b");
  EXPECT_EQ(Canonical(v1::FORMAT_UNIT, "chrony.service").value(), "chrony");
  EXPECT_EQ(Canonical(v1::FORMAT_LIMIT, "65536 kb").value(), "64MiB");
  EXPECT_EQ(Canonical(v1::FORMAT_LIMIT, "Infinity").value(), "unlimited");
  EXPECT_EQ(Canonical(v1::FORMAT_SYSCTL, "net/ipv4/conf/ib0.8001/rp_filter").value(),
            "net.ipv4.conf.ib0/8001.rp_filter");
  EXPECT_EQ(SysctlPath("net.ipv4.conf.ib0/8001.rp_filter"),
            "/proc/sys/net/ipv4/conf/ib0.8001/rp_filter");
}

TEST(Formats, ANumberIsWholeAndFits) {
  const Field& canary = *v1::RolloutPolicy::descriptor()->FindFieldByName("canary");
  EXPECT_EQ(CanonicalValue(canary, " 02").value(), "2");
  for (const char* text : {"two", "", "-1", "5%", "1.5", "4294967296"})
    EXPECT_THAT(CanonicalValue(canary, text).status().ToString(), HasSubstr("not a whole number"));
}

TEST(Formats, RefuseWhatCouldReachElsewhere) {
  const std::vector<std::pair<v1::Format, string_view>> bad = {{v1::FORMAT_PATH, "etc/motd"},
                                                               {v1::FORMAT_PATH, "/etc/../x"},
                                                               {v1::FORMAT_PATH, "/"},
                                                               {v1::FORMAT_PATH, "/etc/a /"},
                                                               {v1::FORMAT_SYSCTL, "vm.//.x"},
                                                               {v1::FORMAT_SYSCTL, "vm/../../x"},
                                                               {v1::FORMAT_PACKAGE, "-oDebug=1"},
                                                               {v1::FORMAT_PACKAGE, "curl-"},
                                                               {v1::FORMAT_PACKAGE, "a b"},
                                                               {v1::FORMAT_UNIT, "../x"},
                                                               {v1::FORMAT_UNIT, "getty@"},
                                                               {v1::FORMAT_NAME, "../x"},
                                                               {v1::FORMAT_LINE, "a\nb"},
                                                               {v1::FORMAT_URL, "https://u:p@h/"},
                                                               {v1::FORMAT_URL, "http://h/\"x"},
                                                               {v1::FORMAT_LIMIT, "65536"},
                                                               {v1::FORMAT_FILE_MODE, "0688"},
                                                               {v1::FORMAT_FILE_MODE, "17777"},
                                                               {v1::FORMAT_FILE_MODE, "u+x"}};
  for (const auto& [format, text] : bad) EXPECT_FALSE(Canonical(format, text).ok()) << text;
}

TEST(HostList, ExpandsFoldsAndMatches) {
  EXPECT_THAT(ExpandHostList("gpu[008-010,7],r[1-2]n1, login").value(),
              ElementsAre("gpu008", "gpu009", "gpu010", "gpu7", "r1n1", "r2n1", "login"));
  EXPECT_EQ(FoldHostList({"gpu10", "gpu09", "gpu08", "gpu12", "login", "n1"}),
            "gpu[08-10,12],login,n1");
  EXPECT_TRUE(HostListContains("a,gpu[041-048]", "gpu045"));
  EXPECT_FALSE(HostListContains("gpu[041-048]", "gpu45"));
  EXPECT_FALSE(HostListContains("gpu[041-048]", "gpu0451"));
  for (const char* bad : {"", "gpu[1", "gpu[3-1]", "gpu[a]", "a,,b", "n[0-999999999]"}) {
    EXPECT_FALSE(ExpandHostList(bad).ok()) << bad;
  }
}

TEST(ResultIds, AreOnlyAuditedWhereTheSchemaSays) {
  for (const char* id : {"os", "bmc.vlan", "hardware.disks[a]", "health.xid", "firmware.bios"})
    EXPECT_TRUE(IsOnlyAudited(id)) << id;
  for (const char* id : {"bmc", "bmc.fan_floor", "gpu.driver", "packages[os]", "osprey"})
    EXPECT_FALSE(IsOnlyAudited(id)) << id;
}

TEST(Facts, MatchByNameAndVersion) {
  EXPECT_TRUE(FactMatches("rocky-9", "rocky-9.4"));
  EXPECT_TRUE(FactMatches("Ubuntu", "ubuntu-22.04"));
  EXPECT_TRUE(FactMatches("opensuse-leap-15", "opensuse-leap-15.6"));
  EXPECT_TRUE(FactMatches(">=6.1", "6.12.9+deb13-amd64"));
  EXPECT_FALSE(FactMatches("debian-1", "debian-12"));
  EXPECT_FALSE(FactMatches("rhel-9", "rocky-9.4"));
}

}  // namespace
}  // namespace lockstep
