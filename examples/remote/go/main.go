// CartPole as a remote client, on the stubs that generate.sh makes.
package main

import (
	"context"
	"encoding/binary"
	"io"
	"log"
	"math"
	"math/rand"
	"os"

	pb "cartpole/reprise/v1"
	"google.golang.org/grpc"
)

const copyCount = 32

type cartPole struct {
	random *rand.Rand
	state  [4]float64
}

func (c *cartPole) reset() {
	for i := range c.state {
		c.state[i] = (c.random.Float64() - 0.5) * 0.1
	}
}

func (c *cartPole) step(action uint32) {
	x, speed, angle, spin := c.state[0], c.state[1], c.state[2], c.state[3]
	sine, cosine := math.Sincos(angle)
	push := (20*float64(action) - 10 + 0.05*spin*spin*sine) / 1.1
	turn := (9.8*sine - cosine*push) / (0.5 * (4.0/3 - 0.1*cosine*cosine/1.1))
	acceleration := push - 0.05*turn*cosine/1.1
	c.state = [4]float64{x + 0.02*speed, speed + 0.02*acceleration, angle + 0.02*spin, spin + 0.02*turn}
}

func (c *cartPole) standing() pb.Standing {
	if math.Abs(c.state[0]) > 2.4 || math.Abs(c.state[2]) > 12*math.Pi/180 {
		return pb.Standing_STANDING_TERMINATED
	}
	return pb.Standing_STANDING_RUNNING
}

func appendFloat32(bytes []byte, value float64) []byte {
	return binary.LittleEndian.AppendUint32(bytes, math.Float32bits(float32(value)))
}

func join() *pb.PlayRequest {
	state := &pb.TensorSpec{Name: "observation", DataType: pb.DataType_DATA_TYPE_FLOAT32, Shape: []int64{4}}
	spec := &pb.EnvironmentSpec{Observations: []*pb.ObservationSpec{{Tensor: state}}, ActionCount: 2, AgentCount: 1}
	return &pb.PlayRequest{Kind: &pb.PlayRequest_Join{Join: &pb.Join{Spec: spec, Copies: copyCount}}}
}

func obey(response *pb.PlayResponse, copies []*cartPole) *pb.PlayRequest {
	steps := &pb.Steps{Observations: make([][]byte, 1)}
	for i, c := range copies {
		if pb.Command(response.Commands[i]) == pb.Command_COMMAND_RESET {
			c.reset()
		} else {
			c.step(binary.LittleEndian.Uint32(response.Actions[4*i:]))
		}
		for _, value := range c.state {
			steps.Observations[0] = appendFloat32(steps.Observations[0], value)
		}
		steps.Rewards = appendFloat32(steps.Rewards, 1) // It counts as 0 after a reset.
		steps.Standings = append(steps.Standings, byte(c.standing()))
	}
	return &pb.PlayRequest{Kind: &pb.PlayRequest_Steps{Steps: steps}}
}

func play(address string) error {
	connection, err := grpc.Dial(address, grpc.WithInsecure())
	if err != nil {
		return err
	}
	defer connection.Close()
	stream, err := pb.NewEnvironmentServiceClient(connection).Play(context.Background(), grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	var copies []*cartPole
	for request := join(); ; {
		// On a stream that has ended, Send gives io.EOF and Recv gives the reason.
		if err := stream.Send(request); err != nil && err != io.EOF {
			return err
		}
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, seed := range response.Seeds {
			copies = append(copies, &cartPole{random: rand.New(rand.NewSource(int64(seed)))})
		}
		request = obey(response, copies)
	}
}

func main() {
	address := os.Getenv("REPRISE_ADDRESS")
	if address == "" {
		log.Fatal("set REPRISE_ADDRESS to the address that Reprise printed")
	}
	if err := play(address); err != io.EOF {
		log.Fatal(err)
	}
}
