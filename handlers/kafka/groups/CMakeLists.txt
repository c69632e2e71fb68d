target_sources(braid_kafka_objects PRIVATE
  apis.cpp assignors.cpp call_group.cpp classic_membership.cpp consumer_membership.cpp consumer_requests.cpp
  consumer_roster.cpp embedded_protocol.cpp group.cpp group_mover.cpp group_requests.cpp group_source.cpp migration.cpp
  offset_requests.cpp offsets.cpp partition_set.cpp roster.cpp subscriptions.cpp)

braid_test(kafka_groups
  SOURCES ../tests/assignors_test.cpp ../tests/consumer_group_test.cpp ../tests/group_churn_test.cpp
    ../tests/group_test.cpp ../tests/offsets_test.cpp ../tests/operator_test.cpp
  USES braid::kafka braid::testkit)
