#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/should_stop.h"
#include "core/redfish/bmc.h"
#include "core/redfish/connection.h"
#include "core/redfish/value.h"

namespace lockstep::redfish {

// The Redfish protocol, for the span of one call: retries, errors, pages and ETags.
class Service {
 public:
  static absl::StatusOr<Service> Open(const BmcAccess& access);
  Service(const BmcAccess& access, std::unique_ptr<Connection> connection);

  // An object, fetched once until the next write. NotFound if there is none, or no link.
  absl::StatusOr<Value> Get(const std::string& link);
  // Like Get, but what does not exist is null.
  absl::StatusOr<Value> Find(const std::string& link);
  // The links in a collection, over all its pages. One that does not exist has none.
  absl::StatusOr<std::vector<std::string>> Links(const std::string& collection);
  absl::StatusOr<std::vector<Value>> Members(const std::string& collection);

  // Unimplemented if the resource takes no such write. Success proves nothing: read it back.
  absl::StatusOr<Response> Patch(const std::string& link, const Value& body);
  absl::Status Post(const std::string& link, const Value& body);
  absl::Status Delete(const std::string& link);
  // Waits a little for the task that a 202 names, which may well last until a reboot.
  void AwaitTask(const Response& accepted);

  // Why no more requests are sent, if none are: a rejected password, a stop, or silence.
  const absl::Status& ended() const { return ended_; }

 private:
  struct Fetched {
    absl::StatusOr<Value> value;
    std::string etag;
  };

  const Fetched& Fetch(const std::string& link);
  absl::StatusOr<Response> Exchange(const Request& request);
  absl::StatusOr<Response> SendOnce(const Request& request);
  absl::StatusOr<Response> Conclude(const Request& request, absl::StatusOr<Response> answer);
  void Pause(absl::Duration span) const;
  bool IsStopped() const { return stop_ != nullptr && (*stop_)(); }

  std::unique_ptr<Connection> connection_;
  std::string user_;
  const ShouldStop* stop_;
  absl::Time deadline_;
  size_t bytes_read_ = 0;
  std::map<std::string, Fetched> fetched_;
  absl::Status ended_;
};

// The messages in an answer, in any of the shapes that BMCs give them. Empty if it has none.
std::string MessagesIn(const Response& response);

}  // namespace lockstep::redfish
