package main

import (
	"os"
	"slices"

	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
)

func ownCluster() string {
	return must(admin.Namespaces().GetNamespaceReplicationClusters(namespace))[0]
}

func brokers() {
	check(admin.Brokers().HealthCheckWithTopicVersion(utils.TopicVersionV2))
	active := must(admin.Brokers().GetActiveBrokers(ownCluster()))
	expect("the leader is active", true, slices.Contains(active, must(admin.Brokers().GetLeaderBroker()).BrokerID))
	expect("a topic has an owner", true, must(admin.Topics().Lookup(parsed(createTopic("any", 0)))).BrokerURL != "")
}

func clusters() {
	api := admin.Clusters()
	expect("the broker's own is listed", true, slices.Contains(must(api.List()), ownCluster()))
	data := utils.ClusterData{Name: name, ServiceURL: httpURL}
	check(api.Create(data))
	expectStatus("creating it again", 409, api.Create(data))
	data.BrokerServiceURL = "pulsar://" + os.Getenv("CONFORMANCE_NATIVE")
	check(api.Update(data))
	stored := must(api.Get(name))
	check(api.Delete(name))
	expect("its URLs", []string{httpURL, data.BrokerServiceURL}, []string{stored.ServiceURL, stored.BrokerServiceURL})
	expectStatus("a deleted cluster", 404, failure(api.Get(name)))
}

func tenantsAndNamespaces() {
	tenants, namespaces := admin.Tenants(), admin.Namespaces()
	space := name + "/space"
	expectStatus("a namespace with no tenant", 404, namespaces.CreateNamespace(space))
	expectStatus("an unknown cluster", 412,
		tenants.Create(utils.TenantData{Name: name, AllowedClusters: []string{"nowhere"}}))
	data := utils.TenantData{Name: name, AdminRoles: []string{"ada"}, AllowedClusters: []string{ownCluster()}}
	check(tenants.Create(data))
	expectStatus("creating the tenant again", 409, tenants.Create(data))
	expect("it is listed", true, slices.Contains(must(tenants.List()), name))
	data.AdminRoles = []string{"grace"}
	check(tenants.Update(data))
	expect("its roles", data.AdminRoles, must(tenants.Get(name)).AdminRoles)

	check(namespaces.CreateNamespace(space))
	expectStatus("creating the namespace again", 409, namespaces.CreateNamespace(space))
	expect("the tenant's namespaces", []string{space}, must(namespaces.GetNamespaces(name)))
	expectStatus("deleting a tenant with a namespace", 409, tenants.Delete(name))
	check(namespaces.DeleteNamespace(space))
	expectStatus("a deleted namespace", 404, failure(namespaces.GetPolicies(space)))
	check(tenants.Delete(name))
	expectStatus("a deleted tenant", 404, failure(tenants.Get(name)))
}
