package main

import "github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"

func namespacePolicies() {
	api := admin.Namespaces()
	hour := utils.NewRetentionPolicies(60, 100)
	check(api.SetRetention(namespace, hour))
	check(api.SetNamespaceMessageTTL(namespace, 3600))
	check(api.SetDeduplicationStatus(namespace, true))
	expect("the retention", &hour, must(api.GetRetention(namespace)))
	expect("the TTL", 3600, must(api.GetNamespaceMessageTTL(namespace)))
	policies := must(api.GetPolicies(namespace))
	expect("the retention among the policies", &hour, policies.RetentionPolicies)
	expect("the TTL among them", 3600, *policies.MessageTTLInSeconds)
	expect("deduplication among them", true, *policies.DeduplicationEnabled)
	expectStatus("a negative TTL", 412, api.SetNamespaceMessageTTL(namespace, -2))
	expectStatus("an unknown namespace", 404, api.SetRetention(namespace+"-absent", hour))
}

func topicPolicies() {
	api := admin.Topics()
	topic := parsed(createTopic("own", 0))
	day := utils.NewRetentionPolicies(24*60, -1)
	check(api.SetRetention(topic, day))
	eventually("the retention", &day, func() *utils.RetentionPolicies { return must(api.GetRetention(topic, true)) })
	check(api.SetMessageTTL(topic, 60))
	eventually("the TTL", 60, func() int { return must(api.GetMessageTTL(topic)) })
}
