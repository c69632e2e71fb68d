package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/apache/pulsar-client-go/pulsaradmin"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
)

const patience = 30 * time.Second

var (
	name      = "go-" + rand.Text()[:8]
	namespace = "public/" + name // It is deleted when the case ends.
	httpURL   = "http://" + os.Getenv("CONFORMANCE_HTTP")
	admin     = must(pulsaradmin.NewClient(&pulsaradmin.Config{
		WebServiceURL: httpURL,
		Token:         os.Getenv("CONFORMANCE_HTTP_PASSWORD"),
	}))

	// Each part of a case has its own.
	client pulsar.Client
	ctx    context.Context
)

// runCase runs every part of the case, so that one failure does not hide the next.
func runCase(cases map[string][]func()) {
	parts, found := cases[os.Args[1]]
	expect("there is such a case", true, found)
	check(admin.Namespaces().CreateNamespace(namespace))
	var failures []error
	for _, part := range parts {
		failures = append(failures, attempt(func() {
			var cancel func()
			ctx, cancel = context.WithTimeout(context.Background(), patience)
			defer cancel()
			client = must(pulsar.NewClient(clientOptions()))
			defer func() { client.Close() }() // The part may have replaced it.
			part()
		}))
	}
	if err := errors.Join(append(failures, attempt(removeNamespace))...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("passed", os.Args[1])
}

// attempt turns the panic of a failed check into an error that says where it was.
func attempt(action func()) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v%s", failure, callers())
		}
	}()
	action()
	return nil
}

func callers() (text string) {
	for depth := 0; ; depth++ {
		counter, file, line, found := runtime.Caller(depth)
		if !found {
			return text
		}
		if strings.HasPrefix(runtime.FuncForPC(counter).Name(), "main.") && !strings.HasSuffix(file, "support.go") {
			text += fmt.Sprintf("\n\tat %s:%d", file, line)
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func failure[T any](_ T, err error) error {
	return err
}

func expect[T any](what string, expected, actual T) {
	if !reflect.DeepEqual(expected, actual) {
		panic(fmt.Sprintf("%s\nExpected: %.500v\n  Actual: %.500v", what, fmt.Sprint(expected), fmt.Sprint(actual)))
	}
}

func eventually[T any](what string, expected T, actual func() T) {
	deadline := time.Now().Add(patience)
	latest := actual()
	for !reflect.DeepEqual(expected, latest) && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
		latest = actual()
	}
	expect(what, expected, latest)
}

// expectRefusal looks for the code in the error's text, which is the only place where the clients give it.
func expectRefusal(what, code string, err error) {
	if err == nil || !strings.Contains(err.Error(), code) {
		expect(what, code, fmt.Sprint(err))
	}
}

func clientOptions() pulsar.ClientOptions {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	options := pulsar.ClientOptions{URL: "pulsar://" + os.Getenv("CONFORMANCE_NATIVE")}
	options.Logger = log.NewLoggerWithSlog(logger)
	if token := os.Getenv("CONFORMANCE_NATIVE_PASSWORD"); token != "" {
		options.Authentication = pulsar.NewAuthenticationToken(token)
	}
	return options
}

func topicCalled(local string) string {
	return "persistent://" + namespace + "/" + local
}

func parsed(topic string) utils.TopicName {
	return *must(utils.GetTopicName(topic))
}

// createTopic makes a topic that is not partitioned if partitions is 0.
func createTopic(local string, partitions int) string {
	check(admin.Topics().Create(parsed(topicCalled(local)), partitions))
	return topicCalled(local)
}

func compact(topic string) {
	check(admin.Topics().Compact(parsed(topic)))
	eventually("the compaction", utils.SUCCESS, func() utils.Status {
		return must(admin.Topics().CompactStatus(parsed(topic))).Status
	})
}

func removeNamespace() {
	list := func() ([]string, []string) {
		partitioned, plain, err := admin.Topics().List(*must(utils.GetNamespaceName(namespace)))
		check(err)
		return partitioned, plain
	}
	remove := func(topics []string, plain bool) {
		for _, topic := range topics {
			if !strings.Contains(topic, "__") { // Pulsar's system topics go with their namespace.
				check(admin.Topics().Delete(parsed(topic), true, plain))
			}
		}
	}
	partitioned, _ := list()
	remove(partitioned, false)
	_, plain := list()
	remove(plain, true)
	check(admin.Namespaces().DeleteNamespace(namespace))
}
