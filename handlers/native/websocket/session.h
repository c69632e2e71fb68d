#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "braid/broker.h"
#include "braid/pulsar_names.h"

namespace braid::native::websocket {

// Finds what `name` stands for, or makes the topic. `done` may run before this returns.
void open_topic(Client& client, const TopicName& name, Done<PulsarTopic> done);

// What producers and consumers have in common. The upgrade is held back until they are attached to their topic, since
// programs count on getting whatever is published once they have connected.
class Session : public Connection {
 public:
  void open(const HttpRequest& request);
  std::size_t on_bytes(std::string_view bytes) final;

 protected:
  Session(Broker& broker, Transport& transport, TopicName topic)
      : broker_(broker), transport_(transport), topic_name_(std::move(topic)) {}

  // Ends in opened() or fail().
  virtual void attach(PulsarTopic topic) = 0;
  // False to be offered the message again when reading resumes.
  virtual bool on_message(std::string_view text) = 0;

  void opened();
  // Before opened(), the client gets an HTTP error.
  void fail(const Error& error);
  void send(std::string text);
  // The namespace public/default stands for the user's own.
  TopicName localized(TopicName name) const;

  Broker& broker() const { return broker_; }
  Transport& transport() const { return transport_; }
  Client& client() const { return *client_; }

 private:
  void connect(Identity identity);
  void refuse(int status, std::string_view reason);

  Broker& broker_;
  Transport& transport_;
  TopicName topic_name_;
  bool open_ = false;
  std::unique_ptr<Client> client_;
  Lifetime lifetime_;
};

}  // namespace braid::native::websocket
