find_library(RE2_LIBRARY re2 REQUIRED)

braid_handler(amqp SOURCES
  arguments.cpp bridge_home.cpp caller.cpp channel.cpp connection.cpp consumer_arguments.cpp consuming.cpp declaring.cpp
  definitions.cpp delivering.cpp field_table.cpp handshake.cpp hashing.cpp matching.cpp message.cpp outbox.cpp
  plugin.cpp publishing.cpp queue_home.cpp queue_settings.cpp replies.cpp roster.cpp session.cpp settling.cpp stream_topic.cpp
  streams.cpp topology.cpp transaction.cpp vhost.cpp wire.cpp
  admission.cpp in_parallel.cpp owners.cpp viewer.cpp
  policies/pattern.cpp policies/policy.cpp policies/policy_home.cpp
  USES ${RE2_LIBRARY})

braid_test(amqp
  SOURCES tests/connection_test.cpp tests/message_test.cpp tests/topology_test.cpp tests/wire_client.cpp
    tests/access_test.cpp tests/channel_test.cpp tests/consuming_test.cpp tests/queue_test.cpp
  USES braid::amqp braid::testkit)

add_subdirectory(forwarding)
add_subdirectory(management)
