target_sources(braid_kafka_objects PRIVATE
  acl_requests.cpp acls.cpp apis.cpp mechanisms.cpp quota_requests.cpp sasl.cpp scram_requests.cpp)

braid_test(kafka_security
  SOURCES ../tests/acl_test.cpp ../tests/login_test.cpp ../tests/quota_test.cpp ../tests/running_test.cpp
    ../tests/tenants_test.cpp
  USES braid::kafka braid::testkit)
