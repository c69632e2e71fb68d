target_sources(braid_kafka_objects PRIVATE
  apis.cpp cluster_requests.cpp config_keys.cpp config_requests.cpp other_configs.cpp partition_requests.cpp
  permissions.cpp topic_configs.cpp topic_requests.cpp)

braid_test(kafka_admin SOURCES ../tests/admin_test.cpp ../tests/connection_test.cpp USES braid::kafka braid::testkit)
