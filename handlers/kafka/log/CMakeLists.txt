target_sources(braid_kafka_objects PRIVATE
  apis.cpp fetch.cpp list_offsets.cpp produce.cpp topic_rules.cpp viewer.cpp)

braid_test(kafka_log SOURCES ../tests/log_test.cpp ../tests/records_test.cpp USES braid::kafka braid::testkit)
