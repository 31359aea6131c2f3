// All that a BMC answers, as a line for each resource with its path and JSON; and how one is
// reached.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/strip.h"
#include "controller/bmc/logins.h"
#include "core/redfish/inspection.h"
#include "core/redfish/server.h"
#include "tests/fuzz/everything.h"
#include "tests/fuzz/target.h"
#include "tests/sim/manifests.h"

namespace lockstep::fuzz {
namespace {

constexpr const char* kResources = R"(
/redfish/v1 {"Vendor": "Dell", "Systems": {"@odata.id": "/s"}, "Chassis": {"@odata.id": "/c"}, "UpdateService": {"@odata.id": "/u"}, "Registries": {"@odata.id": "/r"}}
/s {"Members": [{"@odata.id": "/s/1"}], "Members@odata.count": 1}
/s/1 {"Id": "1", "Manufacturer": "Dell Inc.", "SerialNumber": "7", "BiosVersion": "1.8", "PowerState": "On", "Bios": {"@odata.id": "/b"}, "Links": {"ManagedBy": [{"@odata.id": "/m"}], "Chassis": [{"@odata.id": "/c/1"}]}}
/b {"AttributeRegistry": "R.1", "Attributes": {"LogicalProc": "Enabled", "SriovGlobalEnable": "Disabled", "MmioAbove4Gb": true}, "@Redfish.Settings": {"SettingsObject": {"@odata.id": "/b/n"}, "Messages": []}}
/b/n {"Attributes": {"LogicalProc": "Disabled"}}
/r {"Members": [{"@odata.id": "/r/R.1"}]}
/r/R.1 {"Registry": "R.1", "Location": [{"Language": "en", "Uri": "/r/f"}]}
/r/f {"RegistryEntries": {"Attributes": [{"AttributeName": "LogicalProc", "Type": "Enumeration", "ReadOnly": false, "Value": [{"ValueName": "Enabled"}]}]}}
/m {"FirmwareVersion": "6.10", "EthernetInterfaces": {"@odata.id": "/m/e"}}
/m/e {"Members": [{"@odata.id": "/m/e/1"}]}
/m/e/1 {"InterfaceEnabled": true, "VLAN": {"VLANEnable": true, "VLANId": 100}}
/c {"Members": [{"@odata.id": "/c/1"}]}
/c/1 {"Power": {"@odata.id": "/p"}, "Thermal": {"@odata.id": "/t"}, "Sensors": {"@odata.id": "/n"}}
/p {"PowerSupplies": [{"Name": "PS1", "PowerCapacityWatts": 2800, "Status": {"State": "Enabled", "Health": "OK"}}], "Redundancy": [{"Status": {"Health": "OK"}}]}
/t {"Temperatures": [{"Name": "Inlet Temp", "ReadingCelsius": 21, "PhysicalContext": "Intake"}], "Fans": [{"Name": "F", "Reading": 9000, "Status": {"State": "Enabled", "Health": "OK"}}]}
/u {"FirmwareInventory": {"@odata.id": "/u/f"}}
/u/f {"Members": [{"@odata.id": "/u/f/1"}]}
/u/f/1 {"Id": "Installed-1", "Name": "BIOS", "Version": "1.8"}
)";

class Answers final : public redfish::Connection {
 public:
  explicit Answers(const std::string& text) : lines_(Lines(text)) {}

  absl::StatusOr<redfish::Response> Send(const redfish::Request& request,
                                         absl::Duration /*patience*/) override {
    const std::string start = absl::StrCat(absl::StripSuffix(request.link, "/"), " ");
    for (string_view line : lines_) {
      if (absl::ConsumePrefix(&line, start))
        return redfish::Response{.status = 200, .body = std::string(line)};
    }
    return redfish::Response{.status = 404};
  }

 private:
  const std::vector<string_view> lines_;
};

bool Audit(const std::string& text) {
  static const v1::Manifest kManifest = sim::DesiredOf(kEverything).manifest;
  redfish::Service service(BmcAccess(), std::make_unique<Answers>(text));
  const absl::StatusOr<redfish::Server> server = redfish::Server::Discover(service, "");
  return server.ok() && redfish::Inspect(*server, kManifest, {}, "boot").bios.has_value();
}

// Opening a connection sends nothing.
void Url(const std::string& text) {
  BmcAccess access;
  access.url = text;
  redfish::Connection::Open(access).IgnoreError();
}

bool Login(const std::string& text) {
  namespace fs = std::filesystem;
  std::string folder = fs::temp_directory_path() / "lockstep-fuzz-XXXXXX";
  Require(mkdtemp(folder.data()) != nullptr, "there is a scratch folder");
  std::ofstream(folder + "/login") << text;
  fs::permissions(folder + "/login", fs::perms::owner_read);
  v1::BmcAddress address;
  address.set_credential("login");
  address.set_url("https://192.0.2.7");
  const bool accepted = BmcLogins(folder, "key").For(address).ok();
  fs::remove_all(folder);
  return accepted;
}

}  // namespace

std::vector<Parser> MakeParsers() {
  Require(Audit(kResources), "the seed leads as far as the BIOS");
  const std::string login = "# a\r\nuser=a\npassword=b=c\nhosts=*.example, 192.0.2.0/24\n";
  Require(Login(login), "the seed is a login");
  return {{"resources", Audit, {kResources}},
          {"url", Url, {"http://[::1]:8443/redfish/v1/"}},
          {"login", Login, {login}}};
}

}  // namespace lockstep::fuzz
