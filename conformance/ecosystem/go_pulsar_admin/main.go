// Apache's Go admin client for Pulsar, on which pulsarctl is built.
package main

import "fmt"

func expectStatus(what string, status int, err error) {
	expectRefusal(what, fmt.Sprintf("code: %d ", status), err)
}

func main() {
	runCase(map[string][]func(){
		"Tenancy":       {brokers, clusters, tenantsAndNamespaces},
		"Policies":      {namespacePolicies, topicPolicies},
		"Topics":        {plainTopic, partitionedTopic, terminate, unloadAndCompact},
		"Inspection":    {stats, partitionedStats, storedMessages},
		"Subscriptions": {lifeCycle, skipAndReset, expire},
		"Schemas":       {schemaVersions},
	})
}
