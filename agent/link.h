#pragma once

#include <functional>

#include "absl/status/status.h"
#include "proto/agent.pb.h"

namespace lockstep {

// The agent's stream to its controller. Every call, in both directions, is made on the agent's
// executor, none blocks, and the listener is never called from inside Open or Send.
class Link {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnOpen() = 0;
    virtual void OnMessage(const v1::ControllerMessage& message) = 0;
    // Ends every Open, whether or not OnOpen came. `reason` gives the cause and the remedy.
    virtual void OnClosed(const absl::Status& reason) = 0;
  };

  virtual ~Link() = default;

  // One attempt, which enrols first if need be. The agent decides when to try again.
  virtual void Open(Listener& listener) = 0;
  // In order. Dropped if the stream is not open.
  virtual void Send(v1::AgentMessage message) = 0;
  // Tells, later, whether a new connection reaches the controller. The stream is left as it is.
  virtual void Probe(std::function<void(absl::Status)> done) = 0;
};

}  // namespace lockstep
