// What other programs print or keep, and Lockstep's own files.

#include <sqlite3.h>
#include <sys/mman.h>

#include <array>
#include <span>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "agent/spool.h"
#include "cli/common/csv.h"
#include "cli/fleet/bmc_sheet.h"
#include "controller/scheduler/kubernetes_objects.h"
#include "controller/scheduler/slurm_rules.h"
#include "controller/web/sign_in.h"
#include "core/base/descriptor.h"
#include "core/evidence/export_file.h"
#include "core/evidence/notary.h"
#include "core/host/apt_companions.h"
#include "core/host/apt_output.h"
#include "core/host/dnf_bridge.h"
#include "core/host/dnf_config.h"
#include "core/host/dnf_versionlock.h"
#include "core/host/dpkg_status.h"
#include "core/host/nvml_messages.h"
#include "core/host/package_history.h"
#include "core/host/rpm_database.h"
#include "core/redfish/staging.h"
#include "core/stack/kernel.h"
#include "plugins/firewall/ruleset.h"
#include "plugins/firewall/trial.h"
#include "plugins/health/xid_ledger.h"
#include "plugins/pytorch/executable_stack.h"
#include "plugins/pytorch/installer.h"
#include "tests/fuzz/target.h"
#include "tests/sim/machine.h"
#include "tests/support/recording_log.h"
#include "tests/support/virtual_time.h"

namespace lockstep::fuzz {
namespace {

constexpr const char* kRpmDatabase = "/var/lib/rpm/rpmdb.sqlite";
constexpr const char* kAptHistory =
    "\nStart-Date: 2026-03-03  12:00:00\nCommandline: apt upgrade\nRequested-By: ada (1000)\n"
    "Upgrade: a:amd64 (1, 2), b:amd64 (1, 2)\nInstall: c:amd64 (1, automatic)\n"
    "End-Date: 2026-03-03  12:00:09\n";

// A parser of the file at `path`.
auto Reading(const char* path, auto read) {
  return [=](const std::string& text) {
    sim::MemoryFiles files;
    files.Put(path, text);
    read(files);
  };
}

std::string Blob(string_view bytes) {
  return absl::StrCat("x'", absl::BytesToHexString(bytes), "'");
}

std::string SqliteFileOf(const std::string& statements) {
  sqlite3* database = nullptr;
  sqlite3_open(":memory:", &database);
  const std::string script = "PRAGMA page_size = 512;" + statements;
  Require(sqlite3_exec(database, script.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK, script);
  sqlite3_int64 size = 0;
  unsigned char* bytes = sqlite3_serialize(database, "main", &size, 0);
  std::string file(bytes, bytes + size);
  sqlite3_free(bytes);
  sqlite3_close(database);
  return file;
}

std::string RpmDatabaseWith(const std::string& header) {
  return SqliteFileOf(absl::StrCat("CREATE TABLE Packages (hnum INTEGER PRIMARY KEY, blob BLOB);",
                                   "INSERT INTO Packages VALUES (1, ", Blob(header), ")"));
}

void Rpm(const std::string& header, const std::string& log) {
  sim::MemoryFiles files;
  files.Put(kRpmDatabase, RpmDatabaseWith(header));
  files.Put(absl::StrCat(kRpmDatabase, "-wal"), log);
  RpmDatabase(files).Headers().IgnoreError();
}

// A line for each column of one package's transaction.
bool DnfHistory(const std::string& text, const std::string& rpm_header) {
  std::vector<string_view> lines = Lines(text);
  lines.resize(10);
  const auto columns = [&](size_t first, size_t count) {
    return absl::StrJoin(std::span(lines).subspan(first, count), ", ",
                         [](std::string* out, string_view line) {
                           absl::StrAppend(out, "CAST(", Blob(line), " AS TEXT)");
                         });
  };
  sim::MemoryFiles files;
  files.Put(kRpmDatabase, RpmDatabaseWith(rpm_header));
  files.Put("/etc/passwd", "ada:x:1000:1000::/:\n");
  files.Put("/var/lib/dnf/history.sqlite",
            SqliteFileOf(
                absl::StrCat("CREATE TABLE trans (id, dt_begin, dt_end, user_id, cmdline);"
                             "CREATE TABLE trans_item (trans_id, item_id, state, action INTEGER);"
                             "CREATE TABLE rpm (item_id, name, arch, epoch, version, release);"
                             "INSERT INTO trans VALUES (1, ",
                             columns(0, 4),
                             ");"
                             "INSERT INTO trans_item VALUES (1, 1, 1, ",
                             columns(4, 1),
                             ");"
                             "INSERT INTO rpm VALUES (1, ",
                             columns(5, 5), ")")));
  return !ReadDnfHistory(files, "x86_64").value_or(PackageHistory()).empty();
}

// The text is what pip or conda prints, whatever it is asked. Gives whether a download follows.
bool Installer(const std::string& text) {
  sim::MemoryMachine machine;
  for (const char* program : {"/env/bin/python", "/env/bin/conda"}) {
    machine.disk.Put(program, "");
    machine.programs[program] = [&](const Program&) { return SubprocessResult{0, text}; };
  }
  machine.disk.Put("/env/conda-meta/history", text);
  HostWriter writer = machine.OpenWriter().value();
  const auto owner = pytorch::Owner::Become(0, "/scratch", machine, writer).value();
  machine.disk.Put("/scratch/torch-2.3.1-any.whl", "");
  const pytorch::Order order{.version = VersionSpec::Parse("2.3").value(),
                             .builds = {.branch = 550},
                             .environment = {.path = "/env"}};
  const auto downloads = [](const std::unique_ptr<pytorch::Installer>& installer) {
    const auto offers = installer->Offers();
    return offers.ok() && !offers->empty() && installer->Fetch(offers->front()).ok();
  };
  return downloads(NewPip(order, owner, "/scratch")) || downloads(NewConda(order, owner).value());
}

void Elf(const std::string& bytes) {
  sim::MemoryFiles files;
  files.Put("/site/torch/lib/libtorch_cpu.so", bytes);
  ModuleVersion(files, "/site/torch/lib/libtorch_cpu.so").IgnoreError();
  pytorch::FindStackRequest(files, {.site = "/site"}).IgnoreError();
}

// Returns the file, with one more event.
std::string Spooled(const std::string& bytes) {
  sim::MemoryFiles files;
  files.Put("/spool", bytes);
  const VirtualTime time;
  RecordingLog log;
  v1::Event event;
  event.mutable_repair()->set_id("memlock");
  Spool(files, files, 1, Spool::kDefaultCapacity, time, log).Add(event);
  return files.Text("/spool");
}

void Sheet(const std::string& bytes) {
  for (const char separator : {',', ';', '\t'})
    ParseCsv(DecodeText(bytes), separator).IgnoreError();
  ReadBmcSheet("bmcs.csv", bytes, {}).IgnoreError();
}

void Firewall(const std::string& text) {
  const auto rules = firewall::Ruleset::Parse(text);
  Require(!rules.ok() || firewall::Ruleset::Parse(rules->ToString()).value() == *rules,
          "kept rules read back the same");
}

void Kubernetes(const std::string& json) {
  std::vector<kubernetes::Node> nodes;
  std::vector<kubernetes::Pod> pods;
  kubernetes::ParsePage(json, nodes).IgnoreError();
  kubernetes::ParsePage(json, pods).IgnoreError();
  kubernetes::ParseNode(json).IgnoreError();
  kubernetes::ParseRefusal(json);
}

// The first line is the header, and the rest the file of users.
void SignInWith(const std::string& text) {
  const std::pair<string_view, string_view> parts = absl::StrSplit(text, absl::MaxSplits('\n', 1));
  const Descriptor users(memfd_create("users", MFD_CLOEXEC));
  Require(users.WriteAll("users", parts.second).ok(), "there is memory");
  const VirtualTime time;
  RecordingLog log;
  const auto sign_in = SignIn::Open(absl::StrCat("/proc/self/fd/", users.get()), time, log);
  // A hash may ask for hours of work.
  if (sign_in.ok() && parts.second == "a:$5$salt$hash\n")
    Require(!(*sign_in)->Check("client", parts.first).ok(), "no password fits");
}

const Notary& TheNotary() {
  static const Notary kNotary =
      Notary::Create(CertificateAuthority::Create(VirtualTime().Now()).value()).value();
  return kNotary;
}

void Evidence(const std::string& text) {
  CheckSeal(text, TheNotary().authority()).IgnoreError();
  std::istringstream input(text);
  absl::StatusOr<ExportFile> file = ExportFile::Open(input);
  if (file.ok()) file->NextPage().IgnoreError();
}

}  // namespace

std::vector<Parser> MakeParsers() {
  const std::string header = absl::HexStringToBytes(
      "0000000200000004000003e8000000060000000000000001000003e9000000060000000200000001"
      "61003100");
  const std::string checkpoint =
      TheNotary()
          .Seal(Attestation{.kind = Attestation::kCheckpoint, .time = absl::UnixEpoch()}.Opening())
          .value();
  const auto read_history = [](const FileReader& files) {
    ReadAptHistory(files, "amd64").IgnoreError();
  };
  const std::string transaction = "5\n9\n1000\nupgrade a\n6\na\ni686\n1\n2\n3.el9\n";
  const std::string pip =
      "Available versions: 2.3.1+cu121, 2.2.0\nWould install torch-2.3.1 a-b-1.0\n"
      "__version__ = '2.3.1+cu121'\ncuda = '12.1'\n";
  const std::string conda = R"(# cmd: /env/bin/conda create
{"pytorch": [{"version": "2.3.1", "build": "cuda120_py312_0"}], "message": "m",
 "actions": {"LINK": [{"name": "A_b", "version": "1"}], "UNLINK": [{"name": "c"}]}})";
  Require(DnfHistory(transaction, header) && Installer(pip) && Installer(conda),
          "these seeds lead to the end");
  return {
      {"apt",
       [](auto& text) { ParseAptOffers(text), ParseAptSimulation(text), AptComplaint(text); },
       {"Package: a\nVersions: \n1.0-1 (/var/lib/apt/lists/x)\n\nDependencies: \n1.0-1 - b (2 1)\n"
        "Provides: \n1.0-1 - c (= )\nReverse Provides: \nd 2.0 (= )\n",
        "Inst a:i386 [1.0] (2.0 site [amd64])\nRemv b [1:3]\nConf a (2.0 x)\nE: Broken "
        "packages\n"}},
      {"dpkg status",
       Reading("/var/lib/dpkg/status", [](auto& files) { ReadDpkgDatabase(files).IgnoreError(); }),
       {"Package: dpkg\nStatus: hold ok installed\nArchitecture: amd64\nVersion: 1:2-3\n"
        "Provides: a (= 1), b\nDescription: x\n y\n\n"}},
      {"apt history", Reading("/var/log/apt/history.log", read_history), {kAptHistory}},
      {"dpkg log",
       Reading("/var/log/dpkg.log",
               [=](sim::MemoryFiles& files) {
                 files.Put("/var/log/apt/history.log", kAptHistory);
                 read_history(files);
               }),
       {"2026-03-03 12:00:00 startup archives unpack\n2026-03-03 12:00:01 upgrade a:amd64 1 2\n"}},
      {"apt records",
       [](auto& text) { FindAptCompanions(text, "amd64", {{.name = "a", .version = "1-1"}}, "1"); },
       {"Package: a\nVersion: 1-1\nArchitecture: amd64\nDepends: b (= 1-1) | c, d:any\n\n"
        "Package: b\nVersion: 1-1\nProvides: d (= 1)\n"}},
      {"dnf.conf",
       Reading("/etc/dnf/dnf.conf", [](auto& files) { ReadDnfConfig(files).IgnoreError(); }),
       {"[main]\ncachedir=/a\ninstallonlypkgs=b, c\n d\nplugins=0\n"}},
      {"dnf module",
       Reading("/etc/dnf/modules.d/a.module",
               [](auto& files) { ReadEnabledStreams(files).IgnoreError(); }),
       {"[a]\nname=a\nstream=550-dkms\nstate=enabled\n"}},
      {"dnf history", [header](auto& text) { DnfHistory(text, header); }, {transaction}},
      {"dnf reply",
       [](auto& text) {
         const auto answer = ParseDnfReply({0, text});
         DnfRows<std::array<std::string, 3>>(answer).IgnoreError();
         DnfRows<std::pair<std::string, std::vector<std::string>>>(answer).IgnoreError();
       },
       {"warning\n"
        R"({"answer": [["a", "1", "2"]]})",
        R"({"answer": [["a"], 7]})", R"({"kind": "locked", "error": "e"})",
        R"({"kind": 1, "error": []})"}},
      {"pip and conda", Installer, {pip, conda}},
      {"sign-in", SignInWith, {"Basic YTpi\na:$5$salt$hash\n"}},
      {"rpm header", [](auto& bytes) { Rpm(bytes, ""); }, {header}},
      {"rpm log",
       [header](auto& bytes) { Rpm(header, bytes); },
       {absl::HexStringToBytes("377f0682002de21800000200") + std::string(600, '\0')}},
      {"versionlock",
       [](auto& text) { VersionLocks(text).OtherRules({}); },
       {"# a\nkernel-0:5.14.0-1.el9.*\n!b-1:2-3.x86_64\n"}},
      {"elf", Elf, {ReadNamedFile("/bin/true", 1 << 24).value()}},
      {"nvml",
       [](auto& text) {
         nvml::DecodeRequest(text).IgnoreError();
         nvml::DecodeAnswer(text).IgnoreError();
       },
       {nvml::Encode(nvml::Request{.orders = {GpuOrder()}}),
        nvml::Encode(nvml::Answer(std::vector{Gpu()})), R"({"error": [0, ""]})"}},
      {"xid",
       [](auto& text) {
         XidLedger ledger;
         for (const string_view line : Lines(text)) ledger.Read(line);
       },
       {"NVRM: GPU at PCI:0000:18:00: GPU-1\nNVRM: GPU Board Serial Number: 7\n"
        "[1.0] NVRM: Xid (PCI:0000:18:00): 79, pid=1, fell off\n"
        "nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 22013, Fatal, Link 1\n"}},
      {"slurm",
       [](auto& text) {
         slurm::ParseNodes(text).IgnoreError();
         slurm::ParseJobs(text, absl::UnixEpoch()).IgnoreError();
       },
       {"NodeName=gpu01 CPUAlloc=4 State=MIXED+DRAIN Reason=a b [root@2026-03-03T12:00:00]\n",
        "4411|RUNNING|1-02:03:04|gpu[01-02]\n"}},
      {"kubernetes",
       Kubernetes,
       {R"({"metadata": {"continue": "a"}, "items": [{"metadata": {"name": "a", "namespace": "b",
           "resourceVersion": "1", "annotations": {}, "ownerReferences": [{"kind": "Job"}]},
           "spec": {"unschedulable": true, "nodeName": "a"},
           "status": {"phase": "Running", "conditions": [{"type": "Ready"}]}}]})"}},
      {"redfish",
       [](auto& text) {
         redfish::Value::Parse(text).Dump();
         redfish::Record::Parse(text, {.serials = {"7"}}).IgnoreError();
       },
       {R"({"serial": "7", "job": "j", "staged": {"A": {"value": 1, "id": "b", "taken": true}}})"}},
      {"firewall",
       Firewall,
       {"default drop\nallow ssh protocol=tcp port=22 from=192.0.2.0/24\nmember 192.0.2.7\n"}},
      {"firewall trial",
       Reading("/var/lib/lockstep/firewall/trial",
               [](auto& files) { firewall::ReadTrial(files).IgnoreError(); }),
       {"b 60s 1s\ndefault drop\n"}},
      {"csv",
       Sheet,
       {"node,url,credential\r\ngpu01,\"https://bmc-01\",a\r\n",
        std::string("\xff\xfen\0;\0u\0", 8)}},
      {"evidence", Evidence, {checkpoint, ExportHeading(checkpoint, "") + ExportLine({})}},
      {"spool", Spooled, {Spooled(Spooled(""))}},
  };
}

}  // namespace lockstep::fuzz
